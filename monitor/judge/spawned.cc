#include "judge/spawned.h"

#include "judge/query.h"

namespace pmix_watch {

void number_spawned_ranks(View& step) {
    const RangeSet all = ranks_where(step, [](const Condition&) { return true; }).ranks;
    if (all.empty() || all.ranges().back().last < ranks_per_world) return;

    std::map<uint32_t, uint32_t> sizes, firsts;  // by world
    for (const auto& [first, last] : all.ranges())
        sizes[first / ranks_per_world] = last % ranks_per_world + 1;
    uint32_t total = 0;
    for (const auto& [world, size] : sizes) firsts[world] = std::exchange(total, total + size);

    const auto renumbered = [&](uint32_t rank) {
        return firsts[rank / ranks_per_world] + rank % ranks_per_world;
    };
    const auto renumber = [&](RangeSet& ranks) {
        const RangeSet old = std::exchange(ranks, {});
        for (const auto& [first, last] : old.ranges())
            ranks.insert(RangeSet(renumbered(first), renumbered(last)));
    };
    const auto renumber_all = [&](auto& table) {
        for (auto& [key, members] : table) {
            renumber(members.ranks);
            if (members.eldest) members.eldest->rank = Rank{renumbered(number(members.eldest->rank))};
        }
    };
    renumber_all(step.groups);
    renumber_all(step.facts);
    for (auto& [node, ranks] : step.placement) renumber(ranks);
    // The flight recorder knows each world's own numbers only.
    step.trace = {};
    step.rank_count = std::max<uint64_t>(step.rank_count, total);
    for (const auto& [world, size] : sizes)
        if (const uint32_t first = firsts[world]; first > 0)
            step.add(fact::Spawned{first}, {.ranks = RangeSet(first, first + size - 1), .count = size});
}

void account_for_unseen_ranks(View& step) {
    Members unseen = witnesses<fact::RanksUnseen>(step);
    const uint64_t seen = ranks_accounted_for(step);
    const bool is_partly_unwatched = std::ranges::any_of(
        facts_about<fact::Restraint>(step),
        [](const auto& one) { return one.first.effect == fact::Restraint::Effect::doubt; });
    if (unseen.empty() || seen >= step.rank_count || !step.missing.empty() || is_partly_unwatched ||
        has_fact<fact::SrunPending>(step))
        return;
    const Members known = ranks_where(step, [](const Condition&) { return true; });
    if (!known.truncated)
        unseen.ranks = RangeSet(0, static_cast<uint32_t>(step.rank_count - 1)).without(known.ranks);
    unseen.count = std::max(step.rank_count - seen, unseen.ranks.size());
    unseen.truncated = known.truncated;
    if (unseen.eldest && !unseen.ranks.empty())
        unseen.eldest->rank = Rank{unseen.ranks.ranges().front().first};
    step.add(Condition{.state = RankState::gone, .reason = Reason::unseen, .exit = Exit{}}, unseen);
}

void settle_ranks(View& step) {
    number_spawned_ranks(step);
    account_for_unseen_ranks(step);
}

}  // namespace pmix_watch
