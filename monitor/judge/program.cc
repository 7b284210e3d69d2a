// Causes in the program itself: a rank that died, left, or does not do what the others wait for.
#include <fmt/core.h>

#include <csignal>

#include "base/text.h"
#include "judge/causes.h"
#include "judge/deaths.h"
#include "judge/query.h"
#include "judge/rule.h"
#include "runtime/mpi/calls.h"

namespace pmix_watch {
namespace {

std::map<std::string, Members> held_by_call(const View& step) {
    std::map<std::string, Members> calls;
    for (const auto& [condition, members] : step.groups)
        if (is_held(condition)) calls[condition.call].merge(members);
    return calls;
}

std::pair<std::string, Members> largest(const std::map<std::string, Members>& calls) {
    return *std::max_element(calls.begin(), calls.end(), [](const auto& one, const auto& other) {
        return one.second.count < other.second.count;
    });
}

std::string count_of(const Members& members, const char* singular, const char* plural) {
    return fmt::format("{} {}", members.count, agreeing(members, singular, plural));
}

// ", and 127 ranks wait in MPI_Allreduce", or nothing if nobody waits.
std::string who_waits(const View& step) {
    const auto calls = held_by_call(step);
    if (calls.empty()) return "";
    const auto [call, members] = largest(calls);
    return fmt::format(", and {} in {}", count_of(members, "rank waits", "ranks wait"), call);
}

std::map<std::string, std::string> calls_as_evidence(const View& step) {
    std::map<std::string, std::string> evidence;
    for (const auto& [call, members] : held_by_call(step)) evidence[call] = Who::of(members, 16).ranks;
    return evidence;
}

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

}  // namespace

MaybeCause rank_aborted(const Case& facts) {
    Members who = witnesses<fact::Aborted>(facts.step);
    // MPI itself aborts on losing a peer.
    const auto death = first_death(facts.step);
    if (who.empty() || (death && (is_crash(death->exit) || (death->alone && death->who.nodes != who.nodes))))
        return std::nullopt;
    // Only the node is seen to abort. The rank that did exits by itself, unless Slurm's kill comes first.
    if (death && death->who.count == 1 && !may_follow_from_a_loss(death->exit) &&
        death->who.nodes.overlaps(who.nodes))
        who = death->who;
    return Cause{"rank_aborted",
                 who,
                 fmt::format("{} on {} aborted the step, as MPI_Abort and fatal MPI errors do.",
                             ranks_subject(who), nodes_text(who.nodes)),
                 "Look for the program's own error message in the job's output, before Slurm's.",
                 {{"nodes", who.nodes.text()}},
                 who.count > 0};
}

MaybeCause rank_died(const Case& facts) {
    const auto death = first_death(facts.step);
    if (!death) return std::nullopt;
    if (facts.situation == Situation::cancelled && (!death->alone || facts.step.rank_count == 1))
        return std::nullopt;
    // mpirun or Slurm killed them all for a reason that no rank shows.
    if (facts.situation == Situation::failed && came_from_outside(death->exit) && !death->alone)
        return std::nullopt;

    const Members& who = death->who;
    Cause cause{"rank_exited", who, "", advice_on(death->exit), {{"exit", death->exit.text()}}};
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
        "rank_exited", who,
        fmt::format("{} on {} exited{}{}{}.", ranks_subject(who), nodes_text(who.nodes),
                    clean ? " with code 0" : "", before_init ? " before initializing" : " early",
                    who_waits(facts.step)),
        before_init
            ? "Every task of the step must call MPI_Init. Look for a branch or wrapper that leaves before it."
            : "Every rank must make the same collective calls before it finalizes. Look for an early "
              "return or exit, and use MPI_Abort where one rank gives up.",
        calls_as_evidence(facts.step)};
    if (clean) cause.evidence["code"] = "0";
    return cause;
}

MaybeCause rank_deserted(const Case& facts) {
    const auto who = deserter(facts.step);
    if (!who) return std::nullopt;
    return Cause{"rank_exited",
                 *who,
                 fmt::format("{} on {} exited with code 0 and the others were killed at once, as happens "
                             "when a rank leaves without MPI_Finalize.",
                             ranks_subject(*who), nodes_text(who->nodes)),
                 "Look for an early return or exit, and use MPI_Abort where one rank gives up.",
                 {{"code", "0"}}};
}

MaybeCause rank_stopped(const Case& facts) {
    const Members who =
        ranks_where(facts.step, [](const Condition& rank) { return rank.reason == Reason::stopped; });
    if (who.empty()) return std::nullopt;
    return Cause{
        "rank_stopped", who,
        fmt::format("{} on {} {} stopped by a signal{}.", ranks_subject(who), nodes_text(who.nodes),
                    agreeing(who, "is", "are"), who_waits(facts.step)),
        "SIGCONT lets a stopped rank go on. Find what sent it SIGSTOP, or whether it reads from a terminal.",
        calls_as_evidence(facts.step)};
}

MaybeCause rank_not_connected(const Case& facts) {
    if (phase_of(facts.step) > Phase::wireup) return std::nullopt;
    // A rank that has left can never connect, which says more than one that is merely late.
    if (any_rank(facts.step, std::not_fn(is_live))) return rank_left(facts);
    const Members who = ranks_where(facts.step, [](const Condition& rank) {
        return is_outside(rank) && rank.stage == Stage::unconnected && rank.doubt.empty();
    });
    if (who.empty()) return std::nullopt;
    Cause cause{
        "rank_not_connected", who,
        fmt::format("{} on {} never connected to the launcher{}.", ranks_subject(who), nodes_text(who.nodes),
                    who_waits(facts.step)),
        "No rank gets past MPI_Init until all have called it. The stack shows what this one does instead; "
        "if that is meant to take long, raise idle= or busy=.",
        calls_as_evidence(facts.step)};
    cause.evidence["connected"] = fmt::format("{} of {}", facts.step.wireup.connected, facts.step.rank_count);
    return cause;
}

MaybeCause exit_hang(const Case& facts) {
    if (phase_of(facts.step) != Phase::exit) return std::nullopt;
    const Members who = ranks_where(facts.step, is_live);
    if (who.empty()) return std::nullopt;
    return Cause{
        "exit_hang",
        who,
        fmt::format("Every rank has finalized, but {} on {} never exited.", lower_case(ranks_subject(who)),
                    nodes_text(who.nodes)),
        "The MPI part is done. Look at what follows MPI_Finalize: exit handlers, threads that are joined, "
        "and the rest of a wrapper script.",
        {{"ranks_exited",
          std::to_string(facts.step.rank_count - std::min(facts.step.rank_count, who.count))}}};
}

MaybeCause rank_absent(const Case& facts) {
    Members who = ranks_where(facts.step, is_absent);
    if (who.empty())
        who = ranks_where(facts.step,
                          [](const Condition& rank) { return rank.reason == Reason::other_thread; });
    if (who.empty()) return std::nullopt;

    Cause cause{"rank_absent", who, "",
                "The stack shows what the rank does instead. If that is meant to take this long, raise idle= "
                "or busy=.",
                calls_as_evidence(facts.step)};
    if (const auto calls = held_by_call(facts.step); !calls.empty()) {
        const auto [call, waiters] = largest(calls);
        const std::string waiting = count_of(waiters, "rank waits", "ranks wait");
        cause.summary =
            is_collective(call) || finalizes(call) || initializes(call)
                ? fmt::format("{} never reached the {} that {} in.", ranks_subject(who), call, waiting)
                : fmt::format("{} {} not communicating, while {} in {}.", ranks_subject(who),
                              agreeing(who, "is", "are"), waiting, call);
    } else if (who.count < facts.step.rank_count) {
        cause.summary = fmt::format("{} never {}, and the other ranks are done.", ranks_subject(who),
                                    has_fact<fact::OwnPmi>(facts.step) ? "exited" : "reached MPI_Finalize");
    } else {
        cause.summary = "Every rank is outside MPI and none communicates, so none is singled out.";
        cause.blames_ranks = who.count == 1;
    }
    return cause;
}

MaybeCause early_finalize(const Case& facts) {
    const auto is_finalizing = [](const Condition& rank) {
        return is_live(rank) &&
               (finalizes(rank.call) || (rank.stage == Stage::finalized && rank.call.empty()));
    };
    View rest = facts.step;
    std::erase_if(rest.groups, [&](const auto& group) { return is_finalizing(group.first); });
    const Members who = ranks_where(facts.step, is_finalizing);
    if (who.empty() || !any_rank(rest, is_held)) return std::nullopt;
    return Cause{
        "early_finalize", who,
        fmt::format("{} on {} went on to MPI_Finalize{}.", ranks_subject(who), nodes_text(who.nodes),
                    who_waits(rest)),
        "Look for an early return, or for a traceback in the job's output: Python finalizes after an "
        "exception unless it is run with -m mpi4py. Use MPI_Abort where one rank gives up.",
        calls_as_evidence(facts.step)};
}

MaybeCause collective_mismatch(const Case& facts) {
    auto calls = held_by_call(facts.step);
    if (calls.size() < 2 ||
        !std::all_of(calls.begin(), calls.end(), [](const auto& held) { return is_collective(held.first); }))
        return std::nullopt;
    const auto [usual, majority] = largest(calls);
    calls.erase(usual);
    Members odd;
    for (const auto& [call, members] : calls) odd.merge(members);
    const auto [other, others] = largest(calls);

    Cause cause{
        "collective_mismatch",
        odd,
        fmt::format("{} called {} where {} called {}", ranks_subject(others), other,
                    count_of(majority, "rank", "ranks"), usual),
        "Every rank of a communicator must make the same collective calls in the same order. Compare the "
        "branches that lead to the lines above.",
        calls_as_evidence(facts.step),
        majority.count > odd.count};
    cause.summary += cause.blames_ranks ? "." : "; neither side is a majority, so no rank is singled out.";
    if (!cause.blames_ranks) cause.who.merge(majority);
    return cause;
}

MaybeCause deadlock(const Case& facts) {
    const auto calls = held_by_call(facts.step);
    if (calls.empty()) return std::nullopt;
    const auto [call, most] = largest(calls);
    Cause cause{
        "deadlock",
        ranks_where(facts.step, is_held),
        "",
        "Check that every receive has a matching send, that no cycle of blocking sends can form, and that "
        "all ranks order their collectives alike.",
        calls_as_evidence(facts.step),
        false};
    const Members apart = ranks_where(
        facts.step, [usual = call](const Condition& rank) { return is_held(rank) && rank.call != usual; });
    // A collective waits for whoever is not in it.
    if (is_collective(call) && apart.count > 0 && apart.count < most.count) {
        cause.who = apart;
        cause.blames_ranks = true;
        cause.summary = fmt::format("{} {} for a message that does not come{}.", ranks_subject(apart),
                                    agreeing(apart, "waits", "wait"), who_waits(facts.step));
    } else if (cause.who.count < ranks_accounted_for(facts.step) || !facts.step.missing.empty()) {
        cause.summary = fmt::format("{} in {}; what is known does not single out a rank that they wait for.",
                                    count_of(most, "rank waits", "ranks wait"), call);
    } else {
        cause.summary =
            fmt::format("Every rank waits for another, {} of them in {}; the evidence singles out no rank.",
                        most.count, call);
    }
    return cause;
}

}  // namespace pmix_watch
