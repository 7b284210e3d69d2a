#include "act/kill.h"

#include <csignal>

#include "base/log.h"

namespace pmix_watch {
namespace {

using namespace std::chrono_literals;

constexpr Millis patience_with_signals = 2s;
constexpr Millis time_for_mpirun = 1s;
// An mpirun that learns of a rank's death may exit without passing on what its srun has printed.
constexpr Millis time_for_the_message = 500ms;
constexpr size_t most_processes = 1 << 16;

// Parents come first, so that none lives to complain of its children's death.
std::vector<pid_t> with_descendants(std::vector<pid_t> pids, bool spare_srun) {
    for (size_t next = 0; next < std::min(pids.size(), most_processes); ++next) {
        for (const pid_t child : proc::children(pids[next]))
            if (!spare_srun || proc::stat(child).value_or(proc::Stat()).name != "srun") pids.push_back(child);
    }
    return pids;
}

}  // namespace

void Killer::end_launch() {
    const auto& signal = context_.settings().signal;
    if (!signal) return kill();
    signal_all_ranks(signal->number);
    run_after(signal->lead, lifeline_.guard([this] { kill(); }));
}

void Killer::kill() {
    const Tree& tree = member_.tree();
    if (tree.self().launch != 0) return kill_launcher();
    if (context_.step.tasks != StepProfile::Tasks::daemons) return kill_step(tree.self());
    run_after(time_for_the_message, lifeline_.guard([this] { kill_under_distant_launcher(); }));
}

// This mpirun is out of reach. It reports the death of its ranks, but may exit with 0 on losing its daemons.
void Killer::kill_under_distant_launcher() {
    signal_all_ranks(SIGKILL);
    run_after(time_for_mpirun, lifeline_.guard([this] { kill_step(member_.tree().self()); }));
}

// An mpirun inside a script.
void Killer::kill_launcher() {
    const Tree& tree = member_.tree();

    // A rank may have lost its parent, so each is named as well.
    std::vector<pid_t> roots = lookout_.roster().launchers;
    for (const RankEntry& entry : lookout_.roster().ranks)
        if (!entry.ending) roots.push_back(entry.pid);
    // An srun leaves with its step. Without it, that step would take seconds to end, and hold up the next.
    in_background(
        [roots, spare_srun = !tree.daemon_steps().empty()] { return with_descendants(roots, spare_srun); },
        lifeline_.guard([this](const std::vector<pid_t>& pids) {
            run_errand(context_.step.as_user(), worker::SendSignal{pids, SIGKILL}, patience_with_signals,
                       lifeline_.guard([this](const std::string&) {
                           for (const auto& [daemon_step, nodes] : member_.tree().daemon_steps())
                               kill_step(daemon_step);
                       }));
        }));
}

void Killer::kill_step(const Address& step) {
    run_errand(context_.step.as_user(), worker::KillStep{step.job, step.step}, patience_with_signals,
               lifeline_.guard([this](const std::string& error) {
                   if (error.empty()) return;
                   log_notice("slurmctld did not kill the step, so each node kills its ranks: " + error);
                   signal_all_ranks(SIGKILL);
               }));
}

void Killer::signal_all_ranks(int signal) {
    member_.survey({.patience = patience_with_signals, .confirming = true, .signal = signal},
                   [](const View&) {});
}

void Killer::signal_own_ranks(int signal) {
    lookout_.list_programs([this, signal](std::vector<pid_t> pids) {
        for (const RankEntry& entry : lookout_.roster().ranks)
            if (signal == SIGKILL && !entry.ending) pids.push_back(entry.pid);
        send_signal(pids, signal);
    });
}

void Killer::send_signal(const std::vector<pid_t>& pids, int signal) {
    run_errand(context_.step.as_user(), worker::SendSignal{pids, signal}, patience_with_signals,
               [](const std::string& error) {
                   if (!error.empty()) log_notice(error);
               });
}

}  // namespace pmix_watch
