#include "act/kill.h"

#include <csignal>

#include "base/log.h"
#include "linux/proc.h"
#include "linux/threads.h"
#include "transport/worker_process.h"

namespace pmix_watch {
namespace {

// It learns of a rank's death only once the rank's memory is freed, and then ends its daemons itself.
constexpr Millis time_for_mpirun = 10s;
constexpr size_t most_processes = 1 << 16;

void ask_as(const Identity& user, worker::Request request, Action::Done done) {
    ask_new_worker({user}, std::move(request), patience_with_signals,
                   [done = std::move(done)](const worker::Outcome& outcome) { done({outcome.error}); });
}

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
                strike([this, done](const Outcome& struck) { release([=] { done(struck); }); });
            }));
    }

    void strike(Done done) {
        exchange_.command({.patience = patience_with_signals, .what = Strike{}},
                          [done = std::move(done)](const Receipt& receipt) {
                              const NodeSet& missing = receipt.missing;
                              done({missing.empty() ? "" : missing.text() + " did not confirm the signal"});
                          });
    }

    // A node may have yielded to Slurm, so the first failure ends the try.
    void strike_then(Callback next, Done done) {
        strike([this, next = std::move(next), done = std::move(done)](const Outcome& outcome) {
            return outcome.holds() || std::exchange(has_missed_, true) ? next() : done(outcome);
        });
    }

    void release(Callback done) {
        exchange_.command({.patience = patience_with_signals, .what = Release{}},
                          [done = std::move(done)](const Receipt&) { done(); });
    }

    ExchangeNode& exchange_;
    Identity user_;
    bool has_missed_ = false;
    Lifeline lifeline_;
};

// An mpirun that is out of reach reports the death of its ranks, but may exit with 0 on losing its daemons.
class KillRanksThenStep final : public KillStep {
public:
    using KillStep::KillStep;

    void attempt(Done done) override {
        const Callback kill_daemons = [this, done] {
            loop().after(time_for_mpirun, lifeline_.guard([this, done] { KillStep::attempt(done); }));
        };
        strike_then([=, this] { release(kill_daemons); }, done);
    }
};

class KillProcesses final : public KillStep {
public:
    KillProcesses(ExchangeNode& exchange, const Identity& user, std::function<Roster()> roster)
        : KillStep(exchange, user), roster_(std::move(roster)) {}

    void attempt(Done done) override {
        strike_then([=, this] { kill_launchers(done); }, done);
    }

private:
    void kill_launchers(Done done) {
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

std::unique_ptr<Action> make_kill(KillBy way, ExchangeNode& exchange, const Identity& user,
                                  std::function<Roster()> roster) {
    if (way == KillBy::processes) return std::make_unique<KillProcesses>(exchange, user, std::move(roster));
    if (way == KillBy::ranks_then_step) return std::make_unique<KillRanksThenStep>(exchange, user);
    return std::make_unique<KillStep>(exchange, user);
}

std::vector<pid_t> with_descendants(std::vector<pid_t> pids, bool spare_srun) {
    const proc::Reader proc;
    for (size_t next = 0; next < std::min(pids.size(), most_processes); ++next) {
        for (const pid_t child : proc.children(pids[next]))
            if (!spare_srun || proc.stat(child).value_or(proc::Stat()).name != "srun") pids.push_back(child);
    }
    return pids;
}

}  // namespace pmix_watch
