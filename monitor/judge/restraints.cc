#include "judge/restraints.h"

#include <fmt/core.h>

#include <algorithm>

#include "judge/query.h"

namespace pmix_watch {
namespace {

std::string nodes_of(const Members& members) {
    return Who::of(members, 8).nodes;
}

// Somebody may have stopped the srun, as with Ctrl-Z. Ranks need it to wire up, and some to finalize.
bool waits_for_stoppable_server(const View& step) {
    if (!has_fact<fact::ServerCanStop>(step) || trains(step)) return false;
    const bool all_finalize =
        !any_rank(step, [](const Condition& rank) { return is_live(rank) && !rank.call.finalizes(); });
    return phase_of(step) == Phase::wireup || (all_finalize && has_fact<fact::AwaitsServer>(step));
}

bool could_end_from_outside(const View& step) {
    const auto is_open = [helps = is_call_missing(step)](const Condition& rank) {
        return rank.reason == Reason::open_ended && (helps || rank.thread.empty());
    };
    return any_rank(step, is_open) || members_elsewhere(step) > 0 || waits_for_stoppable_server(step) ||
           (has_fact<fact::CanConnectOut>(step) && step.connection_parity != 0);
}

void add_unread_ranks(const View& step, Restraints& all) {
    if (!step.missing.empty()) all.push_back({Effect::doubt, step.missing.text() + " did not answer"});
    std::map<std::string, Members> unreadable;
    for (const auto& [condition, members] : step.groups)
        if (!condition.doubt.empty()) unreadable[condition.doubt].merge(members);
    for (const auto& [why, members] : unreadable) {
        const Who who = Who::of(members, 8);
        all.push_back({Effect::doubt, fmt::format("rank{} {} on {} cannot be read: {}",
                                                  who.count == 1 ? "" : "s", who.ranks, who.nodes, why)});
    }
}

void add_raised(const View& step, Restraints& all) {
    constexpr std::string_view slot = "{nodes}";
    for (auto& [restraint, members] : facts_about<fact::Restraint>(step)) {
        if (const size_t at = restraint.why.find(slot); at != std::string::npos)
            restraint.why.replace(at, slot.size(), nodes_of(members));
        if (!restraint.if_call_is_missing || is_call_missing(step)) all.push_back(restraint);
    }
}

// These are causes of a stall too, and so have facts of their own.
void add_doubtful_causes(const View& step, Restraints& all) {
    const auto add = [&](const Members& who, const std::string& why) {
        if (!who.empty()) all.push_back({Effect::doubt, why});
    };
    const Members stuck = witnesses<fact::Uninterruptible>(step), late = witnesses<fact::TasksPending>(step);
    add(stuck, "a rank on " + nodes_of(stuck) +
                   " is in uninterruptible sleep, where a kill would fail and drain the node");
    add(witnesses<fact::OutputBlocked>(step),
        "nothing reads the step's output, and a kill would cut that short without an error");
    add(witnesses<fact::SrunPending>(step), "the step of the launcher's daemons has not started");
    add(late, "not all tasks have started on " + nodes_of(late));
}

}  // namespace

bool is_call_missing(const View& step) {
    const Condition* first = nullptr;
    for (const auto& [rank, members] : step.groups) {
        if (!is_live(rank) || (is_held(rank) && rank.call.finalizes())) continue;
        if (!is_held(rank) || !rank.call.is_collective()) return true;
        if (first == nullptr) first = &rank;
        if (rank.call != first->call || rank.stack != first->stack) return true;
    }
    return false;
}

Restraints restraints_on(const View& step) {
    Restraints all;
    add_unread_ranks(step, all);
    add_raised(step, all);
    add_doubtful_causes(step, all);
    if (const uint64_t seen = ranks_accounted_for(step);
        seen < step.rank_count && std::ranges::count(all, Effect::doubt, &fact::Restraint::effect) == 0)
        all.push_back({Effect::doubt, fmt::format("only {} of {} ranks were found", seen, step.rank_count)});
    if (could_end_from_outside(step)) all.push_back({Effect::at_most_idle});
    if (has_finished(step))
        all.push_back({Effect::six_timeouts,
                       "no rank waits for this one, which may be at a last task such as an upload",
                       StallKind::idle});
    // Where operations are queued, a rank can be past its rendezvous while another still pauses in it.
    const auto joins_or_waits = [](const Condition& rank) { return is_joining(rank) || is_held(rank); };
    if (any_rank(step, is_joining) && !any_rank(step, std::not_fn(joins_or_waits)))
        all.push_back(
            {.effect = Effect::six_timeouts, .up_to = StallKind::busy, .most_time = time_to_dial_again});
    return all;
}

std::string what_bars_kills(const View& step) {
    Restraints raised;
    add_raised(step, raised);
    const auto found = std::ranges::find(raised, Effect::switched_off, &fact::Restraint::effect);
    return found != raised.end() ? found->why : "";
}

std::vector<std::string> doubts_about(const View& step) {
    std::vector<std::string> doubts;
    for (const fact::Restraint& restraint : restraints_on(step))
        if (restraint.effect == Effect::doubt) doubts.push_back(restraint.why);
    return doubts;
}

}  // namespace pmix_watch
