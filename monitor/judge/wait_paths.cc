// Searches in the wait graph. None recurses, since a ring can be a million ranks long.
#include <algorithm>
#include <set>

#include "judge/wait_graph.h"

namespace pmix_watch::trace {
namespace {

RangeSet set_of(const std::set<uint32_t>& ranks) {
    RangeSet set;
    for (const uint32_t rank : ranks) set.insert(rank);
    return set;
}

}  // namespace

RangeSet WaitGraph::waiting_from(uint64_t communicator, uint64_t number) const {
    std::set<uint32_t> ranks;
    for (const Node& node : nodes_) {
        if (!node.held || !node.rank) continue;
        for (const Operation& operation : node.activity->awaited)
            if (operation.communicator == communicator && operation.number >= number)
                ranks.insert(*node.rank);
    }
    return set_of(ranks);
}

RangeSet WaitGraph::companions(const Link& link) const {
    if (link.operation == nullptr || link.operation->kind != Operation::Kind::collective)
        return {link.rank, link.rank};
    return waiting_from(link.operation->communicator, link.operation->number)
        .without(waiting_from(link.operation->communicator, link.operation->number + 1));
}

// A step into a hub and the step out of it make one link.
Path WaitGraph::path_of(const std::vector<Step>& steps) const {
    Path path;
    for (const auto& [from, edge] : steps) {
        if (const auto rank = nodes_[from].rank)
            path.push_back(
                {*rank, nodes_[from].activity, edge->operation, 0, edge->certainty == Certainty::sure});
        if (!path.empty()) path.back().target = nodes_[edge->to].rank.value_or(0);
    }
    return path;
}

// Finds a rank, never a hub.
std::optional<size_t> WaitGraph::node_on_cycle(Certainty least) const {
    enum class Mark : uint8_t { fresh, open, done };
    std::vector<Mark> marks(nodes_.size());
    std::vector<std::pair<size_t, size_t>> trail;  // with the next edge to follow
    for (size_t start = 0; start < nodes_.size(); ++start) {
        if (marks[start] == Mark::fresh && !nodes_[start].free) trail.emplace_back(start, 0);
        while (!trail.empty()) {
            const auto [node, next] = trail.back();
            ++trail.back().second;
            marks[node] = next < nodes_[node].edges.size() ? Mark::open : Mark::done;
            if (marks[node] == Mark::done) {
                trail.pop_back();
                continue;
            }
            const Edge& edge = nodes_[node].edges[next];
            if (edge.certainty < least || nodes_[edge.to].free) continue;
            if (marks[edge.to] == Mark::open) return nodes_[node].rank ? node : edge.to;
            if (marks[edge.to] == Mark::fresh) trail.emplace_back(edge.to, 0);
        }
    }
    return std::nullopt;
}

Path WaitGraph::cycle() const {
    for (const Certainty least : {Certainty::sure, Certainty::one_of_several}) {
        const auto start = node_on_cycle(least);
        if (!start) continue;
        // Breadth first, for the shortest way back to the start.
        std::vector<Step> reached_by(nodes_.size());
        std::vector<size_t> queue{*start};
        for (size_t next = 0; next < queue.size(); ++next)
            for (const Edge& edge : nodes_[queue[next]].edges)
                if (edge.certainty >= least && !nodes_[edge.to].free &&
                    reached_by[edge.to].second == nullptr) {
                    reached_by[edge.to] = {queue[next], &edge};
                    queue.push_back(edge.to);
                }
        std::vector<Step> steps{reached_by[*start]};
        while (steps.back().first != *start) steps.push_back(reached_by[steps.back().first]);
        Path path = path_of({steps.rbegin(), steps.rend()});
        const auto lowest =
            std::min_element(path.begin(), path.end(),
                             [](const Link& one, const Link& other) { return one.rank < other.rank; });
        std::rotate(path.begin(), lowest, path.end());
        return path;
    }
    return {};
}

RangeSet WaitGraph::awaited_among(const RangeSet& candidates) const {
    for (const Certainty least : {Certainty::sure, Certainty::one_of_several, Certainty::wildcard}) {
        std::set<size_t> targets;
        for (const Node& node : nodes_)
            for (const Edge& edge : node.edges)
                if (node.held && edge.certainty >= least) targets.insert(edge.to);
        std::set<uint32_t> awaited;
        const auto note = [&](const Node& target) {
            if (target.rank && candidates.contains(*target.rank)) awaited.insert(*target.rank);
        };
        for (const size_t target : targets) {
            note(nodes_[target]);
            if (nodes_[target].rank) continue;
            for (const Edge& edge : nodes_[target].edges) note(nodes_[edge.to]);
        }
        if (!awaited.empty()) return set_of(awaited);
    }
    return {};
}

Path WaitGraph::chain_to(uint32_t rank) const {
    const auto end = ranks_.find(rank);
    if (end == ranks_.end()) return {};
    std::vector<std::vector<Step>> incoming(nodes_.size());
    for (size_t node = 0; node < nodes_.size(); ++node)
        for (const Edge& edge : nodes_[node].edges) incoming[edge.to].emplace_back(node, &edge);

    std::vector<const Edge*> onward(nodes_.size());
    std::vector<size_t> queue{end->second};
    size_t farthest = end->second;
    for (size_t next = 0; next < queue.size(); ++next)
        for (const auto& [from, edge] : incoming[queue[next]])
            if (onward[from] == nullptr && from != end->second) {
                onward[from] = edge;
                queue.push_back(from);
                if (nodes_[from].rank) farthest = from;
            }
    std::vector<Step> steps;
    for (size_t node = farthest; node != end->second; node = onward[node]->to)
        steps.emplace_back(node, onward[node]);
    return path_of(steps);
}

}  // namespace pmix_watch::trace
