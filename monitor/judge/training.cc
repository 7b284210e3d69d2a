// Causes in a training job, in the words of its runtime.
#include <fmt/core.h>

#include <algorithm>
#include <csignal>
#include <functional>

#include "base/hosts.h"
#include "judge/causes.h"
#include "judge/deaths.h"
#include "judge/query.h"
#include "judge/rule.h"

namespace pmix_watch {
namespace {

constexpr const char* advice_on_absence =
    "The line above shows what the rank does instead. If that is meant to take this long, as an evaluation "
    "or a checkpoint on one rank may, raise idle= or busy=.";

using Values = std::map<std::string, Members>;

// The ranks by their value of one variable. Those that do not have it are left out.
Values by_value(const View& step, auto fact::Rendezvous::*variable) {
    Values values;
    for (const auto& [given, who] : facts_about<fact::Rendezvous>(step))
        if (const std::string value = fmt::format("{}", given.*variable); !value.empty() && value != "0")
            values[value].merge(who);
    return values;
}

MaybeCause variable_differs(const std::string& variable, const Values& values) {
    if (values.size() < 2) return std::nullopt;
    // Rank 0 has the store, so in a tie it is right.
    const auto usual = std::ranges::max_element(values, {}, [](const auto& value) {
        return std::pair(value.second.count, value.second.ranks.contains(0));
    });
    Cause cause{.code = Code::rendezvous_mismatch,
                .advice = fmt::format("Give every rank the same {}, by setting it once in the batch script.",
                                      variable)};
    std::string odd_value;
    for (const auto& [value, who] : values) {
        if (cause.evidence.size() < 8)
            cause.evidence[fmt::format("{}={}", variable, value)] = Who::of(who, 16).ranks;
        if (value == usual->first) continue;
        cause.who.merge(who);
        odd_value = fmt::format("{}={}", variable, value);
    }
    if (values.size() > 2) odd_value = fmt::format("another {}", variable);
    cause.summary =
        fmt::format("{} {} {} where {} {} {}, so the group cannot form.", ranks_subject(cause.who),
                    agreeing(cause.who, "has", "have"), odd_value, count_of(usual->second),
                    agreeing(usual->second, "has", "have"), usual->first);
    return cause;
}

// One rank exited with 0, and the first failure was by a code, as after an exception.
struct Parting {
    Members left;
    Death death;
};

std::optional<Parting> parting_in(const View& step) {
    const Members left = ranks_where(step, exited_cleanly);
    const auto death = first_death(step);
    if (left.count != 1 || !death || death->exit.kind != Exit::Kind::code) return std::nullopt;
    return Parting{left, *death};
}

// Whatever the values came from: variables, options or arguments.
MaybeCause meeting_fails(const View& step, const Members& joining) {
    const fact::Trains words = words_of(step);
    if (joining.nodes.size() > 1 && witnesses<fact::MeetsOnItsNode>(step).count >= joining.count)
        return Cause{
            Code::rendezvous_mismatch,
            joining,
            fmt::format("Each of {} holds a rendezvous of its own, as with the address localhost.",
                        nodes_text(joining.nodes)),
            "Give all nodes the first node's name as the address: $(scontrol show hostnames | head -1).",
            {},
            false};
    for (const auto& [wanted, who] : facts_about<fact::Rendezvous>(step))
        if (wanted.launchers > joining.count)
            return Cause{
                Code::rendezvous_mismatch,
                joining,
                fmt::format("{} is {}, but this launch has {}, and the rendezvous waits for the rest.",
                            words.launchers_option, wanted.launchers, count_of(joining, "node", "nodes")),
                "Set " + words.launchers_option +
                    " to $SLURM_NNODES. If other jobs are to bring the rest, raise idle=.",
                {{words.launchers_option, std::to_string(wanted.launchers)}},
                false};
    return std::nullopt;
}

MaybeCause with_advice(MaybeCause cause, const std::string& advice) {
    if (cause) cause->advice = advice;
    return cause;
}

}  // namespace

MaybeCause rendezvous_mismatch(const Case& facts) {
    const View& step = facts.step;
    const Members joining = ranks_where(step, is_joining);
    if (joining.empty()) return std::nullopt;
    const fact::Trains words = words_of(step);
    const std::string &size = words.size_variable, &address = words.address_variable;
    if (auto cause = variable_differs(size, by_value(step, &fact::Rendezvous::world_size))) return cause;
    if (auto cause = variable_differs(words.port_variable, by_value(step, &fact::Rendezvous::port)))
        return cause;
    // What follows is no fault while some rank has yet to come.
    if (joining.count < step.rank_count) return std::nullopt;
    if (const uint64_t missing = members_elsewhere(step); missing > 0)
        return Cause{Code::rendezvous_mismatch,
                     joining,
                     fmt::format("{} is {}, but this launch has {}, and no others have joined.", size,
                                 step.rank_count + missing, count_of(joining)),
                     "Set " + size +
                         " to the number of ranks on all nodes together. If the rest are started by another "
                         "command, look at its output.",
                     {{size, std::to_string(step.rank_count + missing)}},
                     false};
    const Values addresses = by_value(step, &fact::Rendezvous::address);
    for (const auto& [value, who] : addresses)
        if ((value == "localhost" || is_loopback(value)) && who.nodes.size() > 1)
            return Cause{
                Code::rendezvous_mismatch,
                who,
                fmt::format("{} is {} on {}, so each node looks for rank 0 on itself.", address, value,
                            nodes_text(who.nodes)),
                "Set " + address + " to the first node's name: $(scontrol show hostnames | head -1).",
                {{address, value}},
                false};
    const auto differs = variable_differs(address, addresses);
    return differs ? differs : meeting_fails(step, joining);
}

MaybeCause rank_awaited(const Case& facts) {
    const View& step = facts.step;
    const Members waited = ranks_where(step, failed_waiting);
    const auto death = first_death(step);
    // A timeout raises an exception, or aborts where operations are queued.
    if (!death || !death->who.ranks.overlaps(waited.ranks) ||
        (death->exit.kind != Exit::Kind::code && death->exit.value != SIGABRT))
        return std::nullopt;
    Members who = ranks_where(step, [](const Condition& rank) {
        return rank.call.empty() && (is_live(rank) ? rank.doubt.empty() : !rank.stack.empty());
    });
    // It may have come in the end, and found the others gone.
    if (const Members rest = ranks_where(step, [](const Condition& rank) { return rank.call.empty(); });
        rest.count == 1)
        who = rest;
    // A rank that fails by itself takes those that wait for it along, and may be the last to exit.
    const bool failed_too = any_rank(step, [](const Condition& rank) {
        return rank.call.empty() && !rank.stack.empty() && rank.exit && !came_from_outside(*rank.exit);
    });
    if (who.empty() || failed_too) return std::nullopt;
    const Call call = std::ranges::find_if(step.groups, failed_waiting, [](const auto& group) {
                          return group.first;
                      })->first.call;
    const fact::Trains words = words_of(step);
    return Cause{
        call.joins_group() ? Code::rank_not_connected : Code::rank_absent,
        who,
        fmt::format("{} never reached the {} that {} waited in until {} failed, as at {}'s own timeout.",
                    ranks_subject(who), call.name, count_of(waited), agreeing(waited, "it", "they"),
                    words.title),
        fmt::format("{}'s error names a rank that waited, and not this one. If what it does is meant to take "
                    "this long, raise the timeout of {}.",
                    words.title, words.join),
        {{call.name, Who::of(waited, 16).ranks}, {"exit", death->exit.text()}}};
}

MaybeCause rank_not_joined(const Case& facts) {
    const Members who = ranks_where(facts.step, [](const Condition& rank) {
        return is_absent(rank) && rank.stage == Stage::unconnected && rank.reason != Reason::stopped;
    });
    // Once a rank has exited, the group cannot form whoever comes.
    if (who.empty() || !any_rank(facts.step, is_held) || any_rank(facts.step, std::not_fn(is_live)))
        return std::nullopt;
    const std::string join = words_of(facts.step).join;
    return Cause{Code::rank_not_connected, who,
                 fmt::format("{} on {} never called {}{}.", ranks_subject(who), nodes_text(who.nodes), join,
                             who_waits(facts.step)),
                 "No rank gets past " + join +
                     " until all have called it. If what this one does first is meant "
                     "to take long, raise idle= or busy=.",
                 calls_as_evidence(facts.step)};
}

MaybeCause trainers_cut_off(const Case& facts) {
    if (facts.situation == Situation::stalled && facts.step.clocks.since_busy < time_to_dial_again)
        return std::nullopt;
    const fact::Trains words = words_of(facts.step);
    return with_advice(connect_blocked(facts),
                       words.title + " uses " +
                           (words.port_variable.empty() ? "" : words.port_variable + " and ") +
                           "arbitrary ports between compute nodes. Ask the admins to open the "
                           "firewall between them.");
}

MaybeCause operation_missing(const Case& facts) {
    const auto unfinished = facts_about<fact::Unfinished>(facts.step);
    const Members who = ranks_where(facts.step, is_absent);
    if (unfinished.empty() || who.empty()) return std::nullopt;
    const auto& [operation, waiters] =
        *std::ranges::max_element(unfinished, {}, [](const auto& one) { return one.second.count; });
    const std::string call = operation.is_named ? operation.call.name : "operation";
    Cause cause{
        Code::rank_absent, who,
        operation.has_one_group
            ? fmt::format("{} never issued {} #{}, which has not finished on {}.", ranks_subject(who), call,
                          operation.sequence, count_of(waiters))
            : fmt::format("{} {} not communicating, while {} #{} of one group has not finished on {}.",
                          ranks_subject(who), agreeing(who, "is", "are"), call, operation.sequence,
                          count_of(waiters)),
        advice_on_absence, calls_as_evidence(facts.step)};
    cause.evidence["sequence"] = std::to_string(operation.sequence);
    return cause;
}

MaybeCause gpu_awaited(const Case& facts) {
    const Members waiters = witnesses<fact::AwaitsGpu>(facts.step);
    if (waiters.empty() || any_rank(facts.step, is_held)) return std::nullopt;
    Members who;
    for (const auto& [rank, members] : facts.step.groups)
        if (is_absent(rank) && !members.ranks.overlaps(waiters.ranks)) who.merge(members);
    if (!who.empty())
        return Cause{
            Code::rank_absent, who,
            fmt::format("{} {} not communicating, while {}.", ranks_subject(who), agreeing(who, "is", "are"),
                        count_of(waiters, "rank waits for its GPU", "ranks wait for their GPUs")),
            advice_on_absence};
    return Cause{Code::deadlock,
                 waiters,
                 fmt::format("{}, and the evidence singles out no rank.",
                             count_of(waiters, "rank waits for its GPU", "ranks wait for their GPUs")),
                 "Check that all ranks issue the same collectives in the same order. If a kernel is meant to "
                 "take this long, raise busy=.",
                 {},
                 false};
}

MaybeCause member_elsewhere(const Case& facts) {
    const Members held = ranks_where(facts.step, is_held);
    const uint64_t missing = members_elsewhere(facts.step);
    if (missing == 0 || held.count < facts.step.rank_count) return std::nullopt;
    return Cause{
        Code::rank_absent,
        held,
        fmt::format("Every rank of this launch waits, and {} of its group's {} were started elsewhere.",
                    missing, held.count + missing),
        "Look at the other steps or jobs of this training run. With one srun for all nodes, the rank that "
        "holds them up is named.",
        calls_as_evidence(facts.step),
        false};
}

MaybeCause early_destroy(const Case& facts) {
    const auto destroys = [](const Condition& rank) { return is_live(rank) && rank.call.finalizes(); };
    std::string raised;
    for (const auto& [rank, members] : facts.step.groups)
        if (destroys(rank) && !rank.exception.empty()) raised = "raised " + rank.exception + " and ";
    const std::string leave = words_of(facts.step).leave;
    return left_too_early(facts.step, destroys, raised + "went on to " + leave,
                          leave +
                              " waits for unfinished operations, so the traceback is never "
                              "printed. Do not call it after an exception.");
}

MaybeCause trainer_left(const Case& facts) {
    // The others fail on losing their connections to it, and may be gone before it is. Of two ranks, the
    // other may have failed in work of its own, unless its operation is seen to fail.
    constexpr Millis time_to_fail{5000};
    const auto parting = parting_in(facts.step);
    if (!parting || (facts.step.rank_count < 3 && !has_fact<fact::OperationFailed>(facts.step)))
        return std::nullopt;
    const Members& left = parting->left;
    const Death& death = parting->death;
    // They notice only at their next call, which may be far off. Then it takes all of them to show it.
    const Millis lead = left.age() - death.who.age();
    const Members alike =
        ranks_where(facts.step, [&](const Condition& rank) { return rank.exit == death.exit; });
    if (lead < -time_to_fail || (lead > time_to_fail && alike.count + 1 < facts.step.rank_count))
        return std::nullopt;
    return Cause{
        Code::rank_exited,
        left,
        fmt::format("{} on {} exited early with code 0, and the others failed {}.", ranks_subject(left),
                    nodes_text(left.nodes), lead > time_to_fail ? "later" : "at about that time"),
        advice_on_leaving(facts.step),
        {{"code", "0"}}};
}

// Whether it failed for the loss of one that left, only its own error tells.
MaybeCause trainer_died(const Case& facts) {
    auto cause = rank_died(facts);
    if (const auto parting = parting_in(facts.step); cause && parting)
        cause->advice = fmt::format(
            "Look for that rank's traceback in the job's output. If it lost a connection, the cause is "
            "rank {}, which exited with code 0.",
            parting->left.ranks.text());
    return cause;
}

MaybeCause trainer_absent(const Case& facts) {
    auto cause = with_advice(rank_absent(facts), advice_on_absence);
    if (!cause ||
        any_rank(facts.step,
                 [](const Condition& rank) {
                     return is_live(rank) && (!rank.call.empty() || !rank.doubt.empty());
                 }) ||
        !facts.step.missing.empty())
        return cause;
    cause->summary =
        cause->who.count < facts.step.rank_count
            ? ranks_subject(cause->who) + " never exited, and the other ranks are done."
            : "No rank is in " + words_of(facts.step).library + " or communicates, so none is singled out.";
    return cause;
}

MaybeCause trainers_disagree(const Case& facts) {
    auto cause = collective_mismatch(facts);
    if (!cause) cause = deadlock(facts);
    if (!cause) return cause;
    if (const Members joining = ranks_where(facts.step, is_joining); joining.count == facts.step.rank_count)
        return Cause{
            Code::rendezvous_mismatch,
            joining,
            fmt::format("The launch has {}, and the group does not form although every one has come.",
                        count_of(joining)),
            "Check that the group's size is that number, that the ranks' numbers differ, and that all have "
            "the same address and port.",
            calls_as_evidence(facts.step),
            false};
    if (any_rank(facts.step, [](const Condition& rank) { return !rank.second_stack.empty(); }))
        return with_advice(
            cause,
            "Two threads of a rank make collective calls, so their order differs between ranks. Give the "
            "second thread, such as an asynchronous checkpoint's, a group of its own.");
    for (const auto& [operation, who] : facts_about<fact::Unfinished>(facts.step))
        if (cause->evidence.size() < 16)
            cause->evidence[fmt::format("{} #{}", operation.call.name, operation.sequence)] =
                Who::of(who, 16).ranks;
    const bool has_messages = any_rank(facts.step, [](const Condition& rank) {
        return is_held(rank) && rank.call.kind == Call::Kind::individual;
    });
    cause->advice = fmt::format(
        "Every rank must make the same calls on the same groups in the same order{}. Look for a branch on "
        "the rank or on the data, and for ranks with fewer batches than the rest.",
        has_messages ? ", and each recv needs its send" : "");
    return cause;
}

}  // namespace pmix_watch
