#include "node/failed_calls.h"

#include <algorithm>

namespace pmix_watch {
namespace {

constexpr size_t most_calls = 1024;
constexpr size_t most_connections = 1 << 14;
// No healthy network leaves a call unanswered for this many seconds, whatever came of it.
constexpr unsigned retransmits_of_a_blocked_call = 4;

}  // namespace

void FailedCalls::add(const TcpSocket& call) {
    if (retransmits_by_peer_.size() >= most_calls && !retransmits_by_peer_.contains(call.peer)) return;
    unsigned& retransmits = retransmits_by_peer_[call.peer];
    retransmits = std::max(retransmits, call.retransmits);
    if (call.was_answered) answered_.insert(call.peer);
}

bool FailedCalls::was_filtered(const Endpoint& peer, bool icmp_came) const {
    return !answered_.contains(peer) && (icmp_came || retransmits_by_peer_.at(peer) > 0);
}

// The call that is taken outlives the one given up for it, so nothing is kept before a call has failed.
void FailedCalls::note_socket(const TcpSocket& socket) {
    if (retransmits_by_peer_.empty()) return;
    if (socket.peer.is_unspecified() && socket.state == TcpSocket::State::closing)
        closed_listeners_.insert(socket.local.port);
    else if (socket.bytes_moved > 0 && has_call_to(socket.peer.address) &&
             connections_.size() < most_connections)
        connections_.insert({socket.peer.address, socket.local.port});
}

bool FailedCalls::has_call_to(const std::string& address) const {
    const auto call = retransmits_by_peer_.lower_bound({address, 0});
    return call != retransmits_by_peer_.end() && call->first.address == address;
}

std::set<std::string> FailedCalls::callers(const std::function<bool(uint16_t)>& is_wanted_port) const {
    std::set<std::string> addresses;
    for (const auto& [address, port] : connections_)
        if (is_wanted_port(port)) addresses.insert(address);
    return addresses;
}

std::vector<Endpoint> FailedCalls::blocked(const std::vector<TcpSocket>& open,
                                           const std::set<std::string>& reached) const {
    std::set<Endpoint> dialled, connected;
    for (const TcpSocket& socket : open) {
        if (!retransmits_by_peer_.contains(socket.peer)) continue;
        if (socket.state == TcpSocket::State::connecting) dialled.insert(socket.peer);
        if (socket.state == TcpSocket::State::established) connected.insert(socket.peer);
    }
    std::vector<Endpoint> peers;
    for (const auto& [peer, retransmits] : retransmits_by_peer_) {
        // A SYN that was lost and then got through is no fault.
        if (connected.contains(peer)) continue;
        if (dialled.contains(peer) || retransmits >= retransmits_of_a_blocked_call ||
            !reached.contains(peer.address))
            peers.push_back(peer);
    }
    return peers;
}

}  // namespace pmix_watch
