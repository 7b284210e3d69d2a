// Causes in the program itself: a rank aborted, died or left.
#include <fmt/core.h>

#include <csignal>

#include "judge/causes.h"
#include "judge/deaths.h"
#include "judge/query.h"

namespace pmix_watch {
namespace {

std::string advice_on(const Exit& exit) {
    if (exit.kind == Exit::Kind::signal && exit.value == SIGKILL)
        return "SIGKILL often comes from the out-of-memory killer: compare the job's memory limit with "
               "MaxRSS in sacct.";
    if (exit.kind == Exit::Kind::signal)
        return "Look at that rank's output and core file first. What the other ranks printed afterwards "
               "follows from it.";
    return "Look for that rank's error message or traceback in the job's output. With srun "
           "--kill-on-bad-exit, Slurm ends such a step at once.";
}

// MPI itself aborts on losing a peer.
bool abort_followed(const Death& death, const Members& who, const View& step) {
    if (is_crash(death.exit) || (death.alone && death.who.nodes != who.nodes)) return true;
    return !may_follow_from_a_loss(death.exit) && !death.who.nodes.overlaps(who.nodes) &&
           who.nodes.without(ranks_where(step, lost_a_peer).nodes).empty();
}

// Ranks may take all of KillWait over their SIGTERM, and end in any way.
bool precedes_cancel(const Death& death, const Circumstances& circumstances) {
    constexpr Millis for_whole_seconds_and_other_clocks{2000};
    const auto& since_end = circumstances.since_job_ended;
    return since_end ? death.who.age() > *since_end + for_whole_seconds_and_other_clocks
                     : is_crash(death.exit);
}

}  // namespace

const char* advice_on_leaving(const View& step) {
    return trains(step) ? "Every rank must make the same calls up to the end. Look for an early return or "
                          "exit, or for a rank that runs out of batches first."
                        : "Every rank must make the same collective calls before it finalizes. Look for an "
                          "early return or exit, and use MPI_Abort where one rank gives up.";
}

MaybeCause rank_aborted(const Case& facts) {
    constexpr const char* advice =
        "Look for the program's own error message in the job's output, before the launcher's.";
    if (facts.circumstances.launcher == Launcher::hydra && hydra_obeyed_an_abort(facts.step))
        return Cause{Code::rank_aborted,
                     {.nodes = facts.step.nodes},
                     "Hydra killed every rank though none had failed, as it does after MPI_Abort or a fatal "
                     "MPI error.",
                     advice,
                     {{"nodes", facts.step.nodes.text()}},
                     false};
    Members who = witnesses<fact::Aborted>(facts.step);
    const auto death = first_death(facts.step);
    if (death && abort_followed(*death, who, facts.step)) who = {};
    // mpirun takes it as an error if a rank just leaves, and ends with the code of an abort.
    if (const auto left = deserter(facts.step); left && has_fact<fact::LauncherSucceeded>(facts.step))
        who = *left;
    if (who.empty()) return std::nullopt;
    // Only the node is seen to abort. The rank that did exits by itself, unless Slurm's kill comes first.
    if (death && death->who.count == 1 && !may_follow_from_a_loss(death->exit) &&
        death->who.nodes.overlaps(who.nodes))
        who = death->who;
    return Cause{Code::rank_aborted,
                 who,
                 fmt::format("{} on {} aborted the step, as MPI_Abort and fatal MPI errors do.",
                             ranks_subject(who), nodes_text(who.nodes)),
                 advice,
                 {{"nodes", who.nodes.text()}},
                 who.count > 0};
}

MaybeCause rank_died(const Case& facts) {
    const auto death = first_death(facts.step);
    if (!death) return std::nullopt;
    if (facts.situation == Situation::cancelled &&
        (!death->alone || !precedes_cancel(*death, facts.circumstances) ||
         ranks_accounted_for(facts.step) == 1 ||
         launcher_was_stopped(facts.step, facts.circumstances.launcher)))
        return std::nullopt;
    // mpirun or Slurm killed them all for a reason that no rank shows.
    if (facts.situation == Situation::failed && came_from_outside(death->exit) && !death->alone)
        return std::nullopt;

    const Members& who = death->who;
    Cause cause{Code::rank_exited, who, "", advice_on(death->exit), {{"exit", death->exit.text()}}};
    if (const auto left = peer_that_left(facts.step, *death))
        cause.advice = fmt::format(
            "If it was sending to rank {}, the cause is that rank, which had exited with "
            "code 0. Otherwise look at its own output.",
            left->ranks.text());
    if (death->exit.failed())
        cause.evidence[death->exit.kind == Exit::Kind::signal ? "signal" : "code"] =
            std::to_string(death->exit.value);
    if (who.count > 1 && who.count >= facts.step.rank_count) {
        cause.summary =
            fmt::format("Every rank {} at about the same time, so none is singled out.", death->exit.text());
        cause.advice = "Look for the first error message in the job's output.";
        cause.blames_ranks = false;
        return cause;
    }
    const bool others_died = ranks_where(facts.step, [](const Condition& rank) {
                                 return rank.exit && rank.exit->failed();
                             }).count > who.count;
    std::string fate = death->exit.text();
    if (who.count > 1 && fate.starts_with("was")) fate.replace(0, 3, "were");
    cause.summary = fmt::format("{} on {} {}{}{}.", ranks_subject(who), nodes_text(who.nodes), fate,
                                others_died ? " before any other ended badly" : "", who_waits(facts.step));
    return cause;
}

// While a rank still waits in the run, nobody can have finished it.
MaybeCause peer_left(const Case& facts) {
    const auto death = first_death(facts.step);
    const auto who = death ? peer_that_left(facts.step, *death) : std::nullopt;
    if (!who ||
        !any_rank(facts.step, [](const Condition& rank) { return is_held(rank) && !rank.call.finalizes(); }))
        return std::nullopt;
    return Cause{
        Code::rank_exited,
        *who,
        fmt::format("{} on {} exited early with code 0, after which a peer {}{}.", ranks_subject(*who),
                    nodes_text(who->nodes), death->exit.text(), who_waits(facts.step)),
        advice_on_leaving(facts.step),
        {{"code", "0"}}};
}

MaybeCause rank_lost(const Case& facts) {
    const auto death = loss_survived(facts.step, facts.circumstances.launcher);
    if (!death) return std::nullopt;
    return Cause{Code::rank_exited,
                 death->who,
                 fmt::format("{} on {} {}, and the others finished without it.", ranks_subject(death->who),
                             nodes_text(death->who.nodes), death->exit.text()),
                 advice_on(death->exit),
                 {{"exit", death->exit.text()}, {"signal", std::to_string(death->exit.value)}}};
}

MaybeCause rank_left(const Case& facts) {
    if (!any_rank(facts.step, is_held)) return std::nullopt;
    const auto has_left = [](const Condition& rank) {
        return !is_live(rank) || rank.reason == Reason::program_ended;
    };
    const Members who = ranks_where(facts.step, has_left);
    if (who.empty()) return std::nullopt;
    const bool clean =
        !any_rank(facts.step, [&](const Condition& rank) { return has_left(rank) && !exited_cleanly(rank); });
    const bool before_init = phase_of(facts.step) <= Phase::wireup;
    Cause cause{
        Code::rank_exited, who,
        fmt::format("{} on {} exited{}{}{}.", ranks_subject(who), nodes_text(who.nodes),
                    clean ? " with code 0" : "", before_init ? " before initializing" : " early",
                    who_waits(facts.step)),
        before_init && !trains(facts.step)
            ? "Every task of the step must call MPI_Init. Look for a branch or wrapper that leaves before it."
            : advice_on_leaving(facts.step),
        calls_as_evidence(facts.step)};
    if (clean) cause.evidence["code"] = "0";
    return cause;
}

MaybeCause rank_deserted(const Case& facts) {
    const auto who = deserter(facts.step);
    if (!who || any_rank(facts.step, is_live) || has_fact<fact::LauncherSucceeded>(facts.step))
        return std::nullopt;
    return Cause{Code::rank_exited,
                 *who,
                 fmt::format("{} on {} exited with code 0 and the others were killed at once, as happens "
                             "when a rank calls MPI_Abort with code 0, or leaves without MPI_Finalize.",
                             ranks_subject(*who), nodes_text(who->nodes)),
                 "If the output tells of an abort, read the program's message before it. Otherwise look for "
                 "an early return or exit.",
                 {{"code", "0"}}};
}

}  // namespace pmix_watch
