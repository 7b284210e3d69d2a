#include "act/kill.h"

#include <csignal>

#include "base/log.h"
#include "linux/proc.h"
#include "linux/threads.h"
#include "transport/worker_process.h"

namespace pmix_watch {
namespace {

constexpr Millis patience_with_signals = 2s;
constexpr Millis time_for_mpirun = 1s;
constexpr size_t most_processes = 1 << 16;

void ask_as(const Identity& user, worker::Request request, Action::Done done) {
    ask_new_worker({user}, std::move(request), patience_with_signals,
                   [done = std::move(done)](const worker::Outcome& outcome) { done({outcome.error}); });
}

// Parents come first, so that none lives to complain of its children's death.
std::vector<pid_t> with_descendants(std::vector<pid_t> pids, bool spare_srun) {
    const proc::Reader proc;
    for (size_t next = 0; next < std::min(pids.size(), most_processes); ++next) {
        for (const pid_t child : proc.children(pids[next]))
            if (!spare_srun || proc.stat(child).value_or(proc::Stat()).name != "srun") pids.push_back(child);
    }
    return pids;
}

class Signal final : public Action {
public:
    Signal(ExchangeNode& exchange, int signal) : exchange_(exchange), signal_(signal) {}

    void attempt(Done done) override {
        exchange_.command({.patience = patience_with_signals, .what = SignalRanks{signal_}},
                          [done = std::move(done)](const Receipt& receipt) {
                              const NodeSet& missing = receipt.missing;
                              done({missing.empty() ? "" : missing.text() + " did not confirm the signal"});
                          });
    }

private:
    ExchangeNode& exchange_;
    int signal_;
};

class KillStep : public Action {
public:
    KillStep(ExchangeNode& exchange, Identity user) : exchange_(exchange), user_(std::move(user)) {}

    void attempt(Done done) override { kill_step(exchange_.tree().self(), std::move(done)); }

protected:
    void kill_step(const Address& step, Done done) {
        ask_as(
            user_, worker::KillStep{step.job, step.step},
            lifeline_.guard([this, done = std::move(done)](const Outcome& outcome) {
                if (outcome.holds()) return done(outcome);
                log_notice("slurmctld did not kill the step, so each node kills its ranks: " + outcome.error);
                kill_ranks_.attempt(done);
            }));
    }

    ExchangeNode& exchange_;
    Identity user_;
    Signal kill_ranks_{exchange_, SIGKILL};
    Lifeline lifeline_;
};

// An mpirun that is out of reach reports the death of its ranks, but may exit with 0 on losing its daemons.
class KillRanksThenStep final : public KillStep {
public:
    using KillStep::KillStep;

    void attempt(Done done) override {
        kill_ranks_.attempt([this, done = std::move(done)](const Outcome&) {
            loop().after(time_for_mpirun, lifeline_.guard([this, done] { KillStep::attempt(done); }));
        });
    }
};

class KillProcesses final : public KillStep {
public:
    KillProcesses(ExchangeNode& exchange, const Identity& user, std::function<Roster()> roster)
        : KillStep(exchange, user), roster_(std::move(roster)) {}

    void attempt(Done done) override {
        // A rank may have lost its parent, so each is named as well.
        const Roster roster = roster_();
        // An srun leaves with its step. Without it, that step would take seconds to end, and hold up the
        // next.
        in_background(
            [roots = roster.with_live_ranks(roster.launchers),
             spare_srun = !exchange_.tree().daemon_steps().empty()] {
                return with_descendants(roots, spare_srun);
            },
            lifeline_.guard([this, done = std::move(done)](const std::vector<pid_t>& pids) {
                ask_as(
                    user_, worker::SendSignal{pids, SIGKILL},
                    lifeline_.guard([this, done](const Outcome& so_far) { kill_daemons(0, so_far, done); }));
            }));
    }

private:
    void kill_daemons(size_t index, const Outcome& so_far, const Done& done) {
        const auto& steps = exchange_.tree().daemon_steps();
        if (index >= steps.size()) return done(so_far);
        kill_step(std::next(steps.begin(), static_cast<long>(index))->first,
                  [=, this](const Outcome& outcome) {
                      kill_daemons(index + 1, outcome.holds() ? so_far : outcome, done);
                  });
    }

    std::function<Roster()> roster_;
};

}  // namespace

std::unique_ptr<Action> make_signal(ExchangeNode& exchange, int signal) {
    return std::make_unique<Signal>(exchange, signal);
}

std::unique_ptr<Action> make_kill(KillBy way, ExchangeNode& exchange, const Identity& user,
                                  std::function<Roster()> roster) {
    if (way == KillBy::processes) return std::make_unique<KillProcesses>(exchange, user, std::move(roster));
    if (way == KillBy::ranks_then_step) return std::make_unique<KillRanksThenStep>(exchange, user);
    return std::make_unique<KillStep>(exchange, user);
}

void signal_own_ranks(const Identity& user, const Roster& roster, std::vector<pid_t> programs, int signal,
                      Action::Done done) {
    if (signal == SIGKILL) programs = roster.with_live_ranks(std::move(programs));
    ask_as(user, worker::SendSignal{std::move(programs), signal}, std::move(done));
}

}  // namespace pmix_watch
