#include "programs/monitor/orders.h"

#include <csignal>

#include "act/kill.h"
#include "act/user_stderr.h"
#include "transport/worker_process.h"

namespace pmix_watch {

void Orders::send(const worker::SendSignal& request, const Done& done) {
    if (request.pids.empty()) return loop().after(0ms, lifeline_.guard([done] { done(true); }));
    ask_new_worker({user_}, request, patience_with_signals,
                   lifeline_.guard([done](const worker::Outcome& outcome) { done(outcome.error.empty()); }));
}

void Orders::stop(const Pids& pids, const Pids& if_stopped, const Done& done) {
    for (const pid_t pid : pids)
        if (std::ranges::count(stopped_, pid) == 0) stopped_.push_back(pid);
    release_.start(longest_hold_for_job);
    send({pids, SIGSTOP, if_stopped}, done);
}

void Orders::obey(const SignalRanks& order, const Done& done) {
    observer_.with_watch<Pids>(
        [order](NodeWatch& watch, const Roster& roster) {
            return watch.prepare_for_signal(roster, order.signal);
        },
        [=, this](const Pids& programs) {
            send({programs, order.signal}, done);
        });
}

void Orders::obey(const Halt& /*order*/, const Done& done) {
    observer_.with_watch<Pids>(&NodeWatch::programs, [=, this](const Pids& programs) {
        stop(programs, {}, [=, this](bool obeyed) {
            halted_ = obeyed ? programs : Pids();
            done(obeyed);
        });
    });
}

void Orders::obey(const Rescue& /*order*/, const Done& done) {
    if (std::exchange(has_rescued_, true)) return send({}, done);
    observer_.with_watch<bool>(&NodeWatch::rescue_output, [=, this](bool wrote) {
        const Millis passing_on =
            source_.roster().launchers.empty() ? time_for_srun_to_read : time_for_mpirun_to_read;
        loop().after(wrote ? passing_on : 0ms, lifeline_.guard([done] { done(true); }));
    });
}

// Slurm continues the ranks of a job that it ends, and their SIGTERM handlers must then get all of KillWait.
// So a node yields to that once, and the lead asks Slurm again.
void Orders::obey(const Strike& /*order*/, const Done& done) {
    const Roster roster = source_.roster();
    const Pids guards = has_yielded_ ? Pids() : halted_;
    source_.note_kill();
    const auto kill = [=, this](const Pids& pids) {
        const auto finish = [=, this](bool obeyed) {
            has_yielded_ |= !obeyed;
            done(obeyed);
        };
        // A launcher that saw one rank die would send the others SIGTERM, and let the script go on.
        stop(roster.launchers, guards, [=, this](bool) { send({pids, SIGKILL, guards}, finish); });
    };
    in_background([ranks = roster.with_live_ranks()] { return with_descendants(ranks, false); },
                  lifeline_.guard(kill));
}

void Orders::obey(const Release& /*order*/, const Done& done) {
    release_.stop();
    halted_.clear();
    observer_.with_watch<Pids>([](NodeWatch& watch, const Roster&) { return watch.clear_traps(); },
                               [=, this](Pids pids) {
                                   std::ranges::copy(std::exchange(stopped_, {}), std::back_inserter(pids));
                                   send({pids, SIGCONT}, done);
                               });
}

void Orders::obey(const SampleRanks& order, const Done& done) {
    observer_.sample_for(order.duration);
    send({}, done);
}

void Orders::obey(const EndIfRanksEnded& /*order*/, const Done& done) {
    if (source_.roster().with_live_ranks().empty()) source_.end();
    send({}, done);
}

}  // namespace pmix_watch
