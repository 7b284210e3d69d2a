// Builds the graph and finds the stuck ranks. wait_paths.cc searches it.
#include "judge/wait_graph.h"

#include <algorithm>

#include "base/text.h"
#include "judge/query.h"
#include "pmix_watch/recorded_calls.h"

namespace pmix_watch::trace {
namespace {

using Mode = Activity::Mode;

bool tags_fit(const Operation& send, const Operation& receive) {
    return send.communicator == receive.communicator && (!receive.tag || receive.tag == send.tag);
}

bool synchronizes(CallIndex call) {
    return call < recording::call_type_count &&
           recording::call_types[call].kind == recording::Kind::synchronizing;
}

// Such a send has returned while its data may still be on the way.
bool is_buffered(const Operation& operation) {
    return operation.kind == Operation::Kind::send &&
           contains(lower_case(call_name(operation.call)), "bsend");
}

bool agrees(RankState seen, Mode recorded) {
    return (seen == RankState::waiting && recorded == Mode::blocked) ||
           (seen == RankState::polling && recorded == Mode::polling);
}

}  // namespace

WaitGraph::WaitGraph(const View& step, Premise premise)
    : premise_(premise), communicators_(communicators_of(step.trace)) {
    add_ranks(step);
    for (size_t node = 0, ranks = nodes_.size(); node < ranks; ++node)
        if (nodes_[node].held) add_waits(node);
    spread_freedom();
    link_finalizing_senders();
}

size_t WaitGraph::node_of(uint32_t rank) {
    const auto [found, is_new] = ranks_.try_emplace(rank, nodes_.size());
    if (is_new) nodes_.push_back({.rank = rank});
    return found->second;
}

const WaitGraph::Node* WaitGraph::find(uint32_t rank) const {
    const auto found = ranks_.find(rank);
    return found != ranks_.end() ? &nodes_[found->second] : nullptr;
}

void WaitGraph::add_ranks(const View& step) {
    for (const auto& entry : step.trace.activities)
        for_each_rank(entry.second.ranks, [&](uint32_t rank) {
            const Activity& activity = entry.first;
            Node& node = nodes_[node_of(rank)];
            node.activity = &activity;
            node.held = premise_ == Premise::step_runs && activity.mode == Mode::blocked && activity.lasting;
            node.free = activity.mode != Mode::finalizing && (!node.held || activity.has_other_threads);
        });
    for (const auto& entry : step.trace.last_calls)
        for_each_rank(entry.second, [&](uint32_t rank) { nodes_[node_of(rank)].last_calls = &entry.first; });

    for (const auto& group : step.groups)
        for_each_rank(group.second.ranks, [&](uint32_t rank) {
            const Condition& seen = group.first;
            const auto known = ranks_.find(rank);
            if (known == ranks_.end() || nodes_[known->second].activity == nullptr) return;
            Node& node = nodes_[known->second];
            if (premise_ == Premise::step_runs) {
                node.free |= seen.reason == Reason::data_moves || seen.reason == Reason::callback;
            } else if (agrees(seen.state, node.activity->mode)) {
                node.held = true;
                node.free = seen.reason != Reason::none || !seen.doubt.empty() || node.activity->may_be_woken;
            } else if (!is_live(seen)) {
                node.free = false;
            }
        });

    for (const Node& node : nodes_) {
        if (node.activity == nullptr || !node.rank) continue;
        for (const Operations* list : {&node.activity->awaited, &node.activity->posted, node.last_calls}) {
            const bool is_history = list == node.last_calls;
            if (is_history && (list == nullptr || premise_ == Premise::step_stalled)) continue;
            for (const Operation& operation : *list) {
                const auto communicator = communicators_.find(operation.communicator);
                if (operation.kind != Operation::Kind::send || communicator == communicators_.end() ||
                    (is_history && !is_buffered(operation)))
                    continue;
                if (const auto peer = communicator->second.peer_of(*node.rank, operation.peer))
                    sends_to_[*peer].emplace_back(*node.rank, &operation);
            }
        }
    }
}

// Whether the other end of a send or a receive is pending too.
bool WaitGraph::is_matched(uint32_t rank, const Operation& operation,
                           const Communicator& communicator) const {
    const auto peer = communicator.peer_of(rank, operation.peer);
    if (operation.kind == Operation::Kind::receive) {
        const auto sends = sends_to_.find(rank);
        return sends != sends_to_.end() && std::ranges::any_of(sends->second, [&](const auto& send) {
                   return (!peer || send.first == *peer) && tags_fit(*send.second, operation);
               });
    }
    const Node* receiver = peer ? find(*peer) : nullptr;
    if (!peer || receiver == nullptr || receiver->activity == nullptr) return false;
    const auto takes_it = [&](const Operation& receive) {
        return receive.kind == Operation::Kind::receive && tags_fit(operation, receive) &&
               (receive.peer.kind == Peer::Kind::any || communicator.peer_of(*peer, receive.peer) == rank);
    };
    const Activity& theirs = *receiver->activity;
    return std::ranges::any_of(theirs.awaited, takes_it) || std::ranges::any_of(theirs.posted, takes_it);
}

size_t WaitGraph::hub_for(const Operation& operation, const Communicator& communicator) {
    const std::pair key(operation.communicator, operation.number);
    if (const auto known = hubs_.find(key); known != hubs_.end()) return known->second;

    const bool collective = operation.kind == Operation::Kind::collective;
    Node hub{.needs_all = collective && synchronizes(operation.call)};
    const Certainty certainty = collective ? Certainty::sure : Certainty::wildcard;
    bool in_doubt = false;
    for_each_rank(collective ? communicator.yet_to_enter(operation.number) : communicator.members(),
                  [&](uint32_t rank) {
                      const size_t member = node_of(rank);
                      const Activity* activity = nodes_[member].activity;
                      hub.edges.push_back({member, nullptr, certainty});
                      // Its count of collectives, or its list of sends, may be short.
                      in_doubt |= activity != nullptr && activity->incomplete;
                  });
    const auto mismatch = collective && hub.edges.empty() ? communicator.first_mismatch() : std::nullopt;
    const bool can_never_end = mismatch && mismatch->number <= operation.number;
    hub.free = in_doubt || (collective && hub.edges.empty() && !can_never_end) ||
               (!hub.needs_all && !communicator.is_complete());
    nodes_.push_back(std::move(hub));
    return hubs_[key] = nodes_.size() - 1;
}

// Nothing for an operation that needs no more of any rank. Sets `may_end` where the rank's wait could end
// whatever the edge leads to.
std::optional<WaitGraph::Edge> WaitGraph::edge_for(uint32_t rank, const Operation& operation,
                                                   const Communicator& communicator, bool& may_end) {
    const bool collective = operation.kind == Operation::Kind::collective;
    const auto peer = communicator.peer_of(rank, operation.peer);
    if (!collective && !peer && operation.peer.kind != Peer::Kind::any) {
        may_end = true;
        return std::nullopt;
    }
    const size_t to = peer && !collective ? node_of(*peer) : hub_for(operation, communicator);
    const Node& target = nodes_[to];
    const bool matched = collective ? target.edges.empty() && target.free && communicator.is_complete()
                                    : is_matched(rank, operation, communicator);
    // Where no data moves, what both sides have asked for while inside MPI is done.
    if (matched && premise_ == Premise::step_stalled && (target.held || !target.rank)) return std::nullopt;
    may_end |= matched || (target.activity != nullptr && target.activity->incomplete);
    return Edge{to, &operation, collective || peer ? Certainty::sure : Certainty::wildcard};
}

void WaitGraph::add_waits(size_t node) {
    const Activity& activity = *nodes_[node].activity;
    const uint32_t rank = nodes_[node].rank.value_or(0);
    std::vector<Edge> edges;
    bool may_end = activity.blind;
    for (const Operation& operation : activity.awaited) {
        const auto communicator = communicators_.find(operation.communicator);
        if (communicator == communicators_.end())
            may_end = true;
        else if (const auto edge = edge_for(rank, operation, communicator->second, may_end))
            edges.push_back(*edge);
    }
    // A send may well have completed at once, so receives are followed first.
    std::stable_partition(edges.begin(), edges.end(),
                          [](const Edge& edge) { return edge.operation->kind != Operation::Kind::send; });
    if (edges.size() > 1 || activity.blind)
        for (Edge& edge : edges) edge.certainty = std::min(edge.certainty, Certainty::one_of_several);
    nodes_[node].free |= may_end || edges.empty();
    nodes_[node].edges = std::move(edges);
}

void WaitGraph::spread_freedom() {
    std::vector<std::vector<size_t>> waiters(nodes_.size());
    std::vector<size_t> needed(nodes_.size());
    std::vector<size_t> freed;
    for (size_t node = 0; node < nodes_.size(); ++node) {
        for (const Edge& edge : nodes_[node].edges) waiters[edge.to].push_back(node);
        needed[node] = nodes_[node].needs_all ? nodes_[node].edges.size() : 1;
        if (nodes_[node].free) freed.push_back(node);
    }
    while (!freed.empty()) {
        const size_t node = freed.back();
        freed.pop_back();
        for (const size_t waiter : waiters[node])
            if (!nodes_[waiter].free && --needed[waiter] == 0) {
                nodes_[waiter].free = true;
                freed.push_back(waiter);
            }
    }
    std::vector<uint32_t> stuck;
    for (const Node& node : nodes_)
        if (node.held && !node.free && node.rank) stuck.push_back(*node.rank);
    std::sort(stuck.begin(), stuck.end());
    for (const uint32_t rank : stuck) stuck_.insert(rank);
}

// MPI_Finalize waits for every rank. That closes a cycle worth telling where the finalizing rank has sent its
// message under another tag; elsewhere it has simply left early.
void WaitGraph::link_finalizing_senders() {
    for (size_t node = 0; node < nodes_.size(); ++node) {
        if (!nodes_[node].held) continue;
        for (const Edge& edge : nodes_[node].edges) {
            Node& sender = nodes_[edge.to];
            if (sender.activity != nullptr && sender.activity->mode == Mode::finalizing &&
                stray_tag(path_of({{node, &edge}}).front()))
                sender.edges.push_back({node});
        }
    }
}

std::optional<uint32_t> WaitGraph::stray_tag(const Link& link) const {
    const Node *receiver = find(link.rank), *sender = find(link.target);
    if (link.operation == nullptr || link.operation->kind != Operation::Kind::receive ||
        receiver == nullptr || sender == nullptr || receiver->last_calls == nullptr ||
        sender->last_calls == nullptr)
        return std::nullopt;
    const Communicator& communicator = communicators_.at(link.operation->communicator);
    const auto last_send =
        std::find_if(sender->last_calls->rbegin(), sender->last_calls->rend(), [&](const Operation& send) {
            return send.kind == Operation::Kind::send && send.communicator == link.operation->communicator &&
                   communicator.peer_of(link.target, send.peer) == link.rank;
        });
    if (last_send == sender->last_calls->rend() || tags_fit(*last_send, *link.operation)) return std::nullopt;
    const bool was_received = std::any_of(
        receiver->last_calls->begin(), receiver->last_calls->end(), [&](const Operation& receive) {
            return receive.kind == Operation::Kind::receive && tags_fit(*last_send, receive) &&
                   communicator.peer_of(link.rank, receive.peer).value_or(link.target) == link.target;
        });
    return was_received ? std::nullopt : last_send->tag;
}

}  // namespace pmix_watch::trace
