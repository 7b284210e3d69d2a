#include "cli/summary/suspect_nodes.h"

#include <algorithm>
#include <cmath>

namespace pmix_watch::cli {
namespace {

constexpr double false_alarm_rate = 0.05;
constexpr uint64_t fewest_from_other_users = 2;

// The chance of `hits` or more in `trials`. Equal odds for each trial can only overstate it.
double binomial_tail(uint64_t hits, uint64_t trials, double expected) {
    if (static_cast<double>(hits) <= expected) return 1;
    const auto all = static_cast<double>(trials);
    const double odds = expected / all;
    double chance = 0;
    for (uint64_t count = hits; count <= trials; ++count) {
        const auto some = static_cast<double>(count);
        chance += std::exp(std::lgamma(all + 1) - std::lgamma(some + 1) - std::lgamma(all - some + 1) +
                           some * std::log(odds) + (all - some) * std::log1p(-odds));
    }
    return chance;
}

}  // namespace

void SuspectNodes::add(const NodeSet& nodes, const NodeSet& suspects, const std::string& user) {
    const NodeSet cleared = nodes.without(suspects);
    const NodeSet blamed = nodes.without(cleared);
    if (cleared.empty() || blamed.empty()) return;  // it tells no node from another
    const double share = static_cast<double>(blamed.size()) / static_cast<double>(nodes.size());
    for (const std::string& node : nodes.names()) {
        if (counts_.size() >= 2 * NodeSet::most_nodes && !counts_.contains(node)) continue;
        Count& count = counts_[node];
        ++count.steps;
        count.expected += share;
        if (blamed.contains(node)) ++count.suspected_by_user[user];
    }
}

std::vector<SuspectNode> SuspectNodes::unusual() const {
    std::vector<SuspectNode> nodes;
    double candidates = 0;
    for (const auto& [name, count] : counts_) {
        SuspectNode node{name, count.steps, 0, count.expected, count.suspected_by_user.size()};
        uint64_t most_by_one_user = 0;
        for (const auto& [user, times] : count.suspected_by_user) {
            node.suspected += times;
            most_by_one_user = std::max(most_by_one_user, times);
        }
        if (node.suspected > 0) ++candidates;
        // One user's program that always hangs in the same place says nothing about the node.
        if (node.suspected - most_by_one_user < fewest_from_other_users) continue;
        node.chance = binomial_tail(node.suspected, node.steps, node.expected);
        nodes.push_back(std::move(node));
    }
    // Among many nodes, some look odd by chance alone.
    std::erase_if(nodes,
                  [&](const SuspectNode& node) { return node.chance * candidates > false_alarm_rate; });
    std::sort(nodes.begin(), nodes.end(), [](const SuspectNode& left, const SuspectNode& right) {
        return std::tie(left.chance, right.suspected, left.name) <
               std::tie(right.chance, left.suspected, right.name);
    });
    return nodes;
}

}  // namespace pmix_watch::cli
