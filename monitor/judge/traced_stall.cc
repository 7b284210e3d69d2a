#include <fmt/core.h>

#include <algorithm>

#include "base/text.h"
#include "judge/query.h"
#include "judge/traced.h"
#include "judge/wait_graph.h"
#include "pmix_watch/recorded_calls.h"

namespace pmix_watch {
namespace {

using namespace trace;

constexpr size_t links_in_summary = 4;
constexpr size_t links_in_evidence = 16;
constexpr size_t ranks_in_path = 64;
constexpr size_t sides_in_evidence = 8;

// "rank 0 waits in MPI_Send to rank 1 with tag 7 on MPI_COMM_WORLD"
std::string sentence_for(const Link& link, const WaitGraph& graph) {
    if (link.operation == nullptr) return fmt::format("rank {} has gone on to MPI_Finalize", link.rank);
    const Operation& operation = *link.operation;
    std::string text = fmt::format("rank {} {} in ", link.rank,
                                   link.activity->mode == Activity::Mode::polling ? "polls" : "waits");
    if (link.activity->call != operation.call)
        text += call_name(link.activity->call) + (link.certain ? " for " : " for, among others, ");
    text += describe(operation, link.rank, graph.communicators());
    if (operation.kind == Operation::Kind::collective)
        text += fmt::format(", which rank {} has not entered", link.target);
    if (const auto tag = graph.stray_tag(link)) text += fmt::format(", but was last sent tag {}", *tag);
    return text;
}

std::string story_of(const Path& path, const WaitGraph& graph) {
    std::vector<std::string> sentences;
    for (size_t index = 0; index < std::min(path.size(), links_in_summary); ++index)
        sentences.push_back(sentence_for(path[index], graph));
    if (path.size() > links_in_summary)
        sentences.push_back(fmt::format("and {} more", path.size() - links_in_summary));
    return join(sentences, "; ");
}

// "0 -> 1 -> 2 -> 0"
std::string arrows_of(const Path& path, size_t most) {
    std::string text;
    for (size_t index = 0; index < std::min(path.size(), most); ++index)
        text += fmt::format("{} -> ", path[index].rank);
    return text + (path.size() > most ? "... -> " : "") + std::to_string(path.back().target);
}

void add_path(Cause& cause, const char* key, const Path& path, const WaitGraph& graph) {
    cause.evidence[key] = arrows_of(path, ranks_in_path);
    for (size_t index = 0; index < std::min(path.size(), links_in_evidence); ++index)
        cause.evidence[fmt::format("wait_{:02}", index + 1)] = sentence_for(path[index], graph);
}

std::string name_of(const Collective& collective) {
    const bool rooted =
        collective.call < recording::call_type_count && recording::call_types[collective.call].has('r');
    return call_name(collective.call) + (rooted ? fmt::format(" with root {}", collective.root) : "");
}

Cause cause_of(const Mismatch& mismatch, const Communicator& communicator, const View& step) {
    std::vector<std::pair<Collective, RangeSet>> sides(mismatch.sides.begin(), mismatch.sides.end());
    std::stable_sort(sides.begin(), sides.end(), [](const auto& one, const auto& other) {
        return one.second.size() > other.second.size();
    });
    RangeSet odd;
    for (size_t index = 1; index < sides.size(); ++index) odd.insert(sides[index].second);
    const bool has_majority = sides[0].second.size() > odd.size();
    if (!has_majority) odd.insert(sides[0].second);

    Cause cause{
        Code::collective_mismatch,
        members_of(step, odd),
        fmt::format("{} called {} where {} called {}, as collective #{} on {}{}",
                    ranks_subject(members_of(step, sides[1].second)), name_of(sides[1].first),
                    lower_case(ranks_subject(members_of(step, sides[0].second))), name_of(sides[0].first),
                    mismatch.number, communicator.name(),
                    has_majority ? "." : "; neither side is a majority, so no rank is singled out."),
        "Every rank of a communicator must make the same collective calls, with the same root, in the same "
        "order. Compare the branches that lead to that call.",
        {{"communicator", communicator.name()}, {"operation", std::to_string(mismatch.number)}},
        has_majority};
    for (size_t index = 0; index < std::min(sides.size(), sides_in_evidence); ++index)
        cause.evidence[name_of(sides[index].first)] = Who::of({.ranks = sides[index].second}, 16).ranks;
    return cause;
}

enum class Mismatches : bool { that_hold_a_rank, any };

// A mismatch can pass without harm, or let the ranks go on to hang elsewhere.
MaybeCause mismatch_in(const WaitGraph& graph, const View& step, Mismatches which, const RangeSet& held) {
    for (const auto& [id, communicator] : graph.communicators()) {
        const auto mismatch = communicator.first_mismatch();
        if (!mismatch) continue;
        const RangeSet waiting = graph.waiting_from(id, mismatch->number);
        if (which == Mismatches::any || waiting.overlaps(held))
            return cause_of(*mismatch, communicator, step);
    }
    return std::nullopt;
}

// Where a cycle runs through collectives, those who are fewer than the largest party are the odd ones out.
RangeSet suspects_in(const Path& cycle, const WaitGraph& graph) {
    std::vector<RangeSet> parties;
    uint64_t largest = 0;
    std::vector<uint32_t> loners;
    for (const Link& link : cycle) {
        const bool joins_others =
            link.operation != nullptr && link.operation->kind == Operation::Kind::collective;
        if (joins_others && parties.size() < links_in_evidence)
            largest = std::max(largest, parties.emplace_back(graph.companions(link)).size());
        else
            loners.push_back(link.rank);
    }
    std::sort(loners.begin(), loners.end());
    RangeSet suspects;
    for (const uint32_t rank : loners) suspects.insert(rank);
    for (const RangeSet& party : parties)
        if (party.size() < largest) suspects.insert(party);
    if (suspects.empty() || largest == 1)
        for (const RangeSet& party : parties) suspects.insert(party);
    return suspects;
}

MaybeCause wait_cycle(const WaitGraph& graph, const View& step) {
    const Path cycle = graph.cycle();
    if (cycle.empty()) return std::nullopt;
    const Members who = members_of(step, suspects_in(cycle, graph));
    Cause cause{
        Code::wait_cycle,
        who,
        fmt::format("Ranks wait for each other in a cycle, {}: {}.", arrows_of(cycle, 2 * links_in_summary),
                    story_of(cycle, graph)),
        "No rank of the cycle can go on until the next one does. Match the tags, use MPI_Sendrecv or "
        "non-blocking calls for an exchange, and enter communicators in the same order on every rank.",
        {},
        who.count < step.rank_count};
    add_path(cause, "cycle", cycle, graph);
    return cause;
}

MaybeCause laggard(const WaitGraph& graph, const View& step) {
    const RangeSet late = graph.awaited_among(ranks_where(step, is_absent).ranks);
    const Path chain = late.empty() ? Path() : graph.chain_to(late.ranges().front().first);
    if (chain.empty() || chain.back().operation == nullptr) return std::nullopt;

    const Members who = members_of(step, late);
    const Link& last = chain.back();
    Cause cause{Code::rank_absent, who, "",
                "The stack shows what the rank does instead. If that is meant to take this long, raise idle= "
                "or busy=."};
    if (chain.size() == 1 && last.operation->kind == Operation::Kind::collective) {
        const Communicator& communicator = graph.communicators().at(last.operation->communicator);
        const uint64_t waiters = graph.companions(last).size();
        const bool all_are_missed = late.without(communicator.yet_to_enter(last.operation->number)).empty();
        cause.evidence = {{"communicator", communicator.name()},
                          {"operation", std::to_string(last.operation->number)}};
        if (all_are_missed)
            cause.summary = fmt::format("{} never reached the {} that {} {} in, collective #{} on {}.",
                                        ranks_subject(who), call_name(last.operation->call), waiters,
                                        waiters == 1 ? "rank waits" : "ranks wait", last.operation->number,
                                        communicator.name());
    }
    if (cause.summary.empty()) {
        const Path end(chain.end() - static_cast<long>(std::min(chain.size(), links_in_summary)),
                       chain.end());
        cause.summary = fmt::format("{} {} not communicating, and the waits lead there, {}: {}.",
                                    ranks_subject(who), agreeing(who, "is", "are"),
                                    arrows_of(chain, 2 * links_in_summary), story_of(end, graph));
    }
    add_path(cause, "chain", chain, graph);
    return cause;
}

}  // namespace

MaybeCause traced_cause(const Case& facts) {
    const View& step = facts.step;
    if (step.trace.activities.empty()) return std::nullopt;
    const WaitGraph graph(step, Premise::step_stalled);
    const Mismatches which = any_rank(step, is_absent) ? Mismatches::that_hold_a_rank : Mismatches::any;
    if (auto cause = mismatch_in(graph, step, which, ranks_where(step, is_held).ranks)) return cause;
    if (auto cause = wait_cycle(graph, step)) return cause;
    return laggard(graph, step);
}

MaybeCause partial_deadlock(const View& step) {
    const auto& activities = step.trace.activities;
    if (std::ranges::none_of(activities, [](const auto& entry) {
            return entry.first.lasting && entry.first.mode == Activity::Mode::blocked;
        }))
        return std::nullopt;
    const WaitGraph graph(step, Premise::step_runs);
    auto cause = mismatch_in(graph, step, Mismatches::that_hold_a_rank, graph.stuck());
    return cause ? cause : wait_cycle(graph, step);
}

std::optional<View> with_vain_polling_as_waiting(const View& step) {
    const auto polls = [](const Condition& rank) { return rank.state == RankState::polling; };
    if (step.trace.activities.empty() || !any_rank(step, polls) ||
        any_rank(step, [](const Condition& rank) { return is_live(rank) && !is_held(rank); }))
        return std::nullopt;
    const Members polling = ranks_where(step, polls);
    if (polling.truncated || !polling.ranks.without(WaitGraph(step, Premise::step_stalled).stuck()).empty())
        return std::nullopt;

    View proven = step;
    proven.groups.clear();
    for (const auto& [seen, members] : step.groups) {
        Condition condition = seen;
        if (polls(condition)) condition.state = RankState::waiting;
        proven.add(condition, members);
    }
    proven.clocks.since_busy = proven.clocks.since_alive = step.trace.all_held_for;
    return proven;
}

}  // namespace pmix_watch
