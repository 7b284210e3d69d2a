#include "model/view.h"

#include <algorithm>
#include <array>
#include <tuple>

namespace pmix_watch {
namespace {

constexpr std::array all_clocks{&Clocks::since_progress, &Clocks::since_busy, &Clocks::since_alive,
                                &Clocks::since_sleeper,  &Clocks::since_work, &Clocks::since_unseen,
                                &Clocks::since_advance};

template <class T, class Better>
void keep_better(std::optional<T>& kept, const std::optional<T>& offered, Better better) {
    if (offered && (!kept || better(*offered, *kept))) kept = offered;
}

bool is_elder(const Members::Eldest& one, const Members::Eldest& other) {
    return std::tie(other.age, one.rank, one.node) < std::tie(one.age, other.rank, other.node);
}

void grow_older(Members& members, Millis time) {
    if (members.eldest) members.eldest->age += time;
    if (members.second_age) *members.second_age += time;
}

void keep_first_ranges(View& view, size_t ranges) {
    for (auto& [condition, members] : view.groups) members.keep_first_ranges(ranges);
    for (auto& [fact, members] : view.facts) members.keep_first_ranges(ranges);
}

// No way of holding a kill back may get lost.
void keep_facts_per_type(View& view, size_t count) {
    std::map<std::pair<size_t, Fact>, size_t> seen;
    std::erase_if(view.facts, [&](const auto& entry) {
        const auto* given = entry.first.template as<fact::Restraint>();
        fact::Restraint effect = given != nullptr ? *given : fact::Restraint();
        effect.why.clear();
        return ++seen[{entry.first.what.index(), effect}] > count;
    });
}

}  // namespace

Members Members::of_rank(Rank rank, const std::string& node, Millis age) {
    return {RangeSet(number(rank), number(rank)), NodeSet(node), 1, false, Eldest{age, rank, node}};
}

Members Members::of_node(const std::string& node, Millis age) {
    return {RangeSet(), NodeSet(node), 0, false, Eldest{age, Rank{}, node}};
}

void Members::merge(const Members& other) {
    const uint64_t unlisted = count - ranks.size() + other.count - other.ranks.size();
    ranks.insert(other.ranks);
    nodes.insert(other.nodes);
    count = ranks.size() + unlisted;
    truncated |= other.truncated;
    keep_better(second_age, other.second_age, std::greater<>());
    if (eldest && other.eldest)
        keep_better(second_age, std::optional(std::min(age(), other.age())), std::greater<>());
    keep_better(eldest, other.eldest, is_elder);
}

void Members::keep_first_ranges(size_t ranges) {
    const uint64_t listed = ranks.size() + nodes.size();
    ranks.keep_first_ranges(ranges);
    nodes.keep_first_ranges(ranges);
    truncated |= ranks.size() + nodes.size() < listed;
}

void View::merge(const View& other) {
    nodes.insert(other.nodes);
    missing.insert(other.missing);
    rank_count = std::max(rank_count, other.rank_count);
    for (const auto& [condition, members] : other.groups) add(condition, members);
    for (const auto& [fact, members] : other.facts) add(fact, members);
    for (const auto& [node, ranks] : other.placement) placement[node].insert(ranks);

    for (const auto clock : all_clocks) clocks.*clock = std::min(clocks.*clock, other.clocks.*clock);
    wireup.connected += other.wireup.connected;
    keep_better(wireup.directories, other.wireup.directories, std::greater<>());
    keep_better(wireup.first_connect, other.wireup.first_connect, std::less<>());
    keep_better(wireup.last_connect, other.wireup.last_connect, std::greater<>());

    connection_parity ^= other.connection_parity;
    stacks_cut |= other.stacks_cut;
    trace.merge(other.trace);
    balance.merge(other.balance);
}

void View::age_by(Millis time) {
    for (const auto clock : all_clocks) clocks.*clock = std::min(clocks.*clock + time, forever);
    for (auto& [condition, members] : groups) grow_older(members, time);
    for (auto& [fact, members] : facts) grow_older(members, time);
    trace.age_by(time);
}

void View::keep_stacks_of(size_t count) {
    if (groups.size() <= count) return;
    std::vector<std::pair<Condition, Members>> all(groups.begin(), groups.end());
    // Ranks outside MPI are the likely suspects; after them, large groups say the most.
    std::stable_sort(all.begin(), all.end(), [](const auto& left, const auto& right) {
        return std::tuple(left.first.call.empty(), left.second.count) >
               std::tuple(right.first.call.empty(), right.second.count);
    });
    groups.clear();
    for (auto& [condition, members] : all) {
        const bool detailed = !condition.stack.empty() || !condition.child.empty() ||
                              !condition.inside.empty() || !condition.blocked_on.empty();
        if (detailed && count > 0) {
            --count;
        } else if (detailed) {
            condition.stack.clear();
            condition.main_stack.clear();
            condition.library_stack.clear();
            condition.second_stack.clear();
            condition.child.clear();
            condition.inside.clear();
            condition.blocked_on.clear();
            condition.obstacle = Obstacle::other;
            stacks_cut = true;
        }
        add(condition, members);
    }
}

void View::cut_to(size_t bytes) {
    const auto fits = [&] { return encode(*this).size() <= bytes; };
    if (fits()) return;
    placement.clear();
    if (!fits()) balance.cut_to(bytes / 2);
    if (!fits()) trace.cut_to(bytes / 2);
    for (size_t keep = 512; keep > 0 && !fits(); keep /= 2) {
        keep_stacks_of(keep / 2);
        keep_facts_per_type(*this, keep);
        keep_first_ranges(*this, 4 * keep);
    }
}

}  // namespace pmix_watch
