// Calls to other nodes that did not get through, and what speaks against taking them for blocked.
//
// When two ranks dial each other at once, one hangs up and takes the other's call. The kernel reports that
// just as it does a call that a firewall rejected, and does not say whose a closed socket was.
#pragma once

#include <functional>
#include <set>

#include "linux/sockets.h"

namespace pmix_watch {

class FailedCalls {
public:
    void add(const TcpSocket& call);
    // For any socket of the node, open or closed.
    void note_socket(const TcpSocket& socket);

    bool was_listened_on(uint16_t port) const { return closed_listeners_.contains(port); }
    // Of the addresses that were dialled in vain, those whose own call was taken on such a port.
    std::set<std::string> callers(const std::function<bool(uint16_t)>& is_wanted_port) const;
    // A firewall drops a call or rejects it by ICMP, while a closed port answers with a reset.
    bool was_filtered(const Endpoint& peer, bool icmp_came) const;
    // `reached` are addresses that the ranks have had a connection with. A port is 0 if the kernel lost it.
    std::vector<Endpoint> blocked(const std::vector<TcpSocket>& open,
                                  const std::set<std::string>& reached) const;

private:
    bool has_call_to(const std::string& address) const;

    std::map<Endpoint, unsigned> retransmits_by_peer_;
    std::set<Endpoint> answered_;
    std::set<Endpoint> connections_;  // the peer's address and this node's port
    std::set<uint16_t> closed_listeners_;
};

}  // namespace pmix_watch
