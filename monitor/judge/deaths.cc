#include "judge/deaths.h"

#include <csignal>

#include "judge/query.h"

namespace pmix_watch {
namespace {

// Deaths this close together are one event.
constexpr Millis same_moment = 250ms;
// A PMIx server, like Open MPI's launcher, waits for a second before it has the rest killed for a lost rank.
// So a shorter lead among ranks that were all killed alike is that of a busy node or a slow message.
constexpr Millis least_lead_of_a_victim = 800ms;
constexpr Millis crash_takes = 1s;
constexpr int shell_offset = 128;
constexpr Exit open_mpi_lost_a_peer{Exit::Kind::code, 14};
// Open MPI's launchers pause for a second before they send SIGTERM.
constexpr Millis time_to_strike_the_rest = 2500ms;

int signal_behind(const Exit& exit) {
    return exit.kind == Exit::Kind::signal ? exit.value : exit.value - shell_offset;
}

// Ages from different nodes are off by their messages' travel time, and a crashing rank takes a while to
// print its backtrace. So a death that is likelier to be a cause than a consequence counts as that much
// earlier.
Millis head_start(const Exit& exit) {
    return is_crash(exit) ? crash_takes : may_follow_from_a_loss(exit) ? 0ms : 40ms;
}

// A launcher that strikes ranks for another's crash spares none. So this one was killed on its own, as for
// memory, and it may be seen to go only after a peer has crashed on losing it.
bool was_killed_alone(const Exit& exit, const Members& alike, const View& step) {
    if (signal_behind(exit) != SIGKILL) return false;
    if (alike.second_age) return alike.age() - *alike.second_age > time_to_strike_the_rest;
    return alike.age() > 1s && any_rank(step, is_live);
}

std::vector<Exit> helper_exits(const View& step) {
    std::vector<Exit> exits;
    for (const auto& [daemon, members] : facts_about<fact::DaemonExit>(step)) exits.push_back(daemon.exit);
    for (const auto& [launcher, members] : facts_about<fact::LauncherExit>(step))
        exits.push_back(launcher.exit);
    return exits;
}

std::optional<Death> first_known_death(const View& step) {
    std::map<Exit, Members> dead;
    for (const auto& [condition, members] : step.groups)
        if (condition.exit && condition.exit->failed()) dead[*condition.exit].merge(members);
    if (dead.empty()) return std::nullopt;

    const auto earliness = [&](const auto& group) {
        const auto& [how, who] = group;
        return who.age() + (was_killed_alone(how, who, step) ? crash_takes + same_moment : head_start(how));
    };
    const auto& [exit, alike] = *std::max_element(
        dead.begin(), dead.end(),
        [&](const auto& one, const auto& other) { return earliness(one) < earliness(other); });

    // A PMIx server kills the rest only for a client. So ranks that soon follow another were cancelled with
    // it.
    const RangeSet unconnected =
        ranks_where(step, [](const Condition& rank) { return rank.stage == Stage::unconnected; }).ranks;
    const bool is_no_client =
        came_from_outside(exit) && alike.eldest && unconnected.contains(number(alike.eldest->rank));
    const Millis least_lead = is_no_client              ? time_to_strike_the_rest
                              : came_from_outside(exit) ? least_lead_of_a_victim
                                                        : same_moment;
    const bool first_of_its_kind = !alike.second_age || alike.age() - *alike.second_age > least_lead;
    Death death{exit, alike, first_of_its_kind};
    // Where every rank failed alike and at once, being a millisecond ahead means nothing.
    if (alike.eldest && (first_of_its_kind || (alike.count < step.rank_count && !came_from_outside(exit))))
        death.who = Members::of_rank(alike.eldest->rank, alike.eldest->node, alike.age());
    for (const auto& [other_exit, others] : dead)
        if (other_exit != exit && alike.age() - others.age() <= same_moment)
            death.alone = was_killed_alone(exit, alike, step);
    return death;
}

bool ended_unseen(const Condition& rank) {
    return rank.exit && rank.exit->kind == Exit::Kind::unknown;
}

// A rank whose status was lost can be the cause if its launcher then failed, or struck the others.
std::optional<Death> first_lost_death(const View& step, const std::optional<Death>& known) {
    const Members lost = ranks_where(
        step, [](const Condition& rank) { return ended_unseen(rank) && rank.reason != Reason::unseen; });
    if (!lost.eldest) return std::nullopt;
    const std::vector<Exit> helpers = helper_exits(step);
    const auto reports_crash = [](const Exit& exit) {
        return exit.kind == Exit::Kind::code && is_crash(exit);
    };
    if (std::ranges::any_of(helpers, reports_crash)) {
        if (lost.second_age == lost.age()) return Death{{}, lost, false};
        return Death{{}, Members::of_rank(lost.eldest->rank, lost.eldest->node, lost.age()), true};
    }
    if (lost.count != 1 || lost.nodes.overlaps(witnesses<fact::RanksLeftBehind>(step).nodes))
        return std::nullopt;
    // Hydra's proxy ends well after it has struck.
    const bool others_were_struck = helpers.empty() && known && signal_behind(known->exit) == SIGKILL &&
                                    lost.age() - known->who.age() < same_moment;
    if (!others_were_struck && std::ranges::all_of(helpers, came_from_outside)) return std::nullopt;
    return Death{{}, lost, true};
}

// An mpirun succeeds only if its ranks did.
bool ended_in_full_view(const View& step) {
    if (!step.missing.empty() || any_rank(step, is_live)) return false;
    return has_fact<fact::LauncherSucceeded>(step) ||
           (!any_rank(step, ended_unseen) && !has_fact<fact::RanksUnseen>(step));
}

bool none_ended_by_itself(const View& step) {
    return !any_rank(step, [](const Condition& rank) {
        return !rank.exit || rank.reason == Reason::unseen ||
               (!ended_unseen(rank) && !came_from_outside(*rank.exit) && !lost_a_peer(rank));
    });
}

// The code with which mpirun itself ended, where that was seen.
std::optional<int> code_of_launcher(const View& step) {
    for (const auto& [launcher, members] : facts_about<fact::LauncherExit>(step))
        if (launcher.exit.kind == Exit::Kind::code) return launcher.exit.value;
    return has_fact<fact::LauncherSucceeded>(step) ? std::optional(0) : std::nullopt;
}

bool launcher_reports_signal(const View& step, int signal) {
    const auto code = code_of_launcher(step);
    return code == signal || code == shell_offset + signal;
}

bool helper_crashed(const View& step) {
    const std::vector<Exit> helpers = helper_exits(step);
    return std::ranges::any_of(helpers, [](const Exit& exit) {
        return exit.kind == Exit::Kind::signal && !came_from_outside(exit);
    });
}

}  // namespace

// Open MPI's launcher leaves at once if it is told twice, as `timeout` does.
bool launcher_was_stopped(const View& step, Launcher launcher) {
    if (launcher == Launcher::srun || step.groups.empty() || !step.missing.empty() ||
        !none_ended_by_itself(step) || helper_crashed(step))
        return false;
    const auto death = first_death(step);
    if (!death) return launcher == Launcher::openmpi && has_fact<fact::RanksLeftBehind>(step);
    const int signal = signal_behind(death->exit);
    if (!came_from_outside(death->exit) || signal == SIGKILL) return false;
    // Hydra itself strikes with SIGKILL alone, so several ranks get another signal only if it passes one on.
    if (launcher == Launcher::hydra)
        return !death->alone ||
               (has_fact<fact::RanksLeftBehind>(step) && !launcher_reports_signal(step, signal));
    const auto code = code_of_launcher(step);
    return code && code != open_mpi_lost_a_peer.value && !launcher_reports_signal(step, signal);
}

bool is_crash(const Exit& exit) {
    const int signal = signal_behind(exit);
    return signal == SIGSEGV || signal == SIGBUS || signal == SIGFPE || signal == SIGILL;
}

bool came_from_outside(const Exit& exit) {
    const int signal = signal_behind(exit);
    return signal == SIGKILL || signal == SIGTERM || signal == SIGINT || signal == SIGHUP;
}

bool may_follow_from_a_loss(const Exit& exit) {
    return came_from_outside(exit) || exit == open_mpi_lost_a_peer || signal_behind(exit) == SIGPIPE;
}

bool lost_a_peer(const Condition& rank) {
    return rank.exit == open_mpi_lost_a_peer;
}

std::optional<Death> first_death(const View& step) {
    auto known = first_known_death(step);
    if (known && !may_follow_from_a_loss(known->exit)) return known;
    auto lost = first_lost_death(step, known);
    return lost && (!known || lost->who.age() >= known->who.age()) ? lost : known;
}

std::optional<Members> deserter(const View& step) {
    const auto death = first_death(step);
    const Members clean = ranks_where(step, exited_cleanly);
    if (!death || !may_follow_from_a_loss(death->exit) || clean.count != 1 || !uses_mpi(step))
        return std::nullopt;
    const Millis lead = clean.age() - death->who.age();
    return lead > -same_moment && lead < time_to_strike_the_rest ? std::optional(clean) : std::nullopt;
}

std::optional<Members> peer_that_left(const View& step, const Death& death) {
    const Members clean = ranks_where(step, exited_cleanly);
    // A training script gets an exception on losing a peer.
    const bool may_have_lost_one = trains(step) ? death.exit.kind == Exit::Kind::code
                                                : uses_mpi(step) && may_follow_from_a_loss(death.exit);
    return may_have_lost_one && !came_from_outside(death.exit) && clean.count == 1 &&
                   clean.age() - death.who.age() > -same_moment
               ? std::optional(clean)
               : std::nullopt;
}

bool hydra_obeyed_an_abort(const View& step) {
    const std::vector<Exit> helpers = helper_exits(step);
    if (!uses_mpi(step) || step.groups.empty() || !step.missing.empty() || !none_ended_by_itself(step))
        return false;
    // As mpiexec leaves, Slurm takes the proxies' step down, and may reach some before they have exited. A
    // proxy that was killed on its own leaves its ranks running.
    const bool one_left = std::ranges::count(helpers, Exit::Kind::code, &Exit::kind) > 0;
    const Members left_running = ranks_where(step, ended_unseen);
    const auto code = code_of_launcher(step);
    for (const auto& [proxy, where] : facts_about<fact::DaemonExit>(step)) {
        const bool followed = code || (one_left && !where.nodes.overlaps(left_running.nodes));
        if (proxy.exit.kind != Exit::Kind::code && !(followed && came_from_outside(proxy.exit))) return false;
    }
    if (has_fact<fact::LauncherExit>(step) && !code) return false;
    const auto death = first_death(step);
    if (death ? signal_behind(death->exit) != SIGKILL : !has_fact<fact::RanksLeftBehind>(step)) return false;
    // mpiexec ends with the abort's code. Intel's has this one for a rank that was killed.
    constexpr int intel_lost_a_rank = 255;
    if (code) return !launcher_reports_signal(step, SIGKILL) && code != intel_lost_a_rank;
    // A proxy whose only rank was killed by somebody else has not failed itself.
    const Members all = ranks_where(step, [](const Condition&) { return true; });
    return all.nodes.without(witnesses<fact::DaemonExit>(step).nodes).empty() &&
           (!death || !death->alone || all.count == all.nodes.size());
}

std::optional<Death> loss_survived(const View& step, Launcher launcher) {
    const auto death = first_death(step);
    const Members survivors = ranks_where(step, exited_cleanly);
    // Without --with-ft, mpirun would have ended the others, or failed.
    const bool launcher_is_content = launcher == Launcher::openmpi || has_fact<fact::LauncherSucceeded>(step);
    if (!death || !launcher_is_content || !helper_exits(step).empty() || survivors.empty() ||
        !ended_in_full_view(step))
        return std::nullopt;
    return death->exit.kind == Exit::Kind::signal && death->who.age() - survivors.age() > same_moment
               ? death
               : std::nullopt;
}

bool something_failed(const View& step) {
    return first_death(step) || !helper_exits(step).empty() || has_fact<fact::Aborted>(step);
}

Verdict verdict_at_end(const View& step, bool job_ended_from_outside, Launcher launcher) {
    if (launcher == Launcher::hydra && !job_ended_from_outside && hydra_obeyed_an_abort(step))
        return Verdict::failed;
    if (!something_failed(step)) {
        // Some launchers exit with 0 when they are told to stop.
        if (job_ended_from_outside) return Verdict::cancelled;
        return ended_in_full_view(step) ? Verdict::healthy : Verdict::unknown;
    }
    const auto death = first_death(step);
    if (death && is_crash(death->exit) && !death->alone) return Verdict::failed;
    if (job_ended_from_outside || launcher_was_stopped(step, launcher)) return Verdict::cancelled;
    if (loss_survived(step, launcher)) return Verdict::degraded;
    if (has_fact<fact::Aborted>(step) || deserter(step)) return Verdict::failed;

    const std::vector<Exit> helpers = helper_exits(step);
    if (!std::ranges::all_of(helpers, came_from_outside)) return Verdict::failed;
    if (!death) return Verdict::cancelled;
    // One rank killed on its own, as by the OOM killer, is a failure; all of them at once is a cancel.
    const bool struck_as_a_whole =
        came_from_outside(death->exit) && (!death->alone || ranks_accounted_for(step) == 1);
    return struck_as_a_whole ? Verdict::cancelled : Verdict::failed;
}

}  // namespace pmix_watch
