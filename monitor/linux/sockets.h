// The node's network, as the kernel's counters show it.
#pragma once

#include <sys/types.h>

#include <array>
#include <map>
#include <optional>
#include <set>
#include <string>
#include <vector>

#include "base/duration.h"
#include "base/hosts.h"
#include "base/unique_fd.h"

namespace pmix_watch {

struct Endpoint {
    std::string address;
    uint16_t port = 0;
    bool is_loopback() const { return pmix_watch::is_loopback(address); }
    bool is_unspecified() const { return address == "0.0.0.0" || address == "::"; }
    auto operator<=>(const Endpoint&) const = default;
};

struct TcpSocket {
    enum class State : uint8_t { listening, connecting, established, closing };
    State state = State::closing;
    Endpoint local;
    Endpoint peer;
    uint64_t inode = 0;  // 0 if no process holds it
    uid_t uid = 0;
    uint64_t bytes_received = 0;
    uint64_t bytes_moved = 0;   // acknowledged or received; retransmissions do not count
    unsigned retransmits = 0;   // of the oldest segment that is not acknowledged
    bool was_answered = false;  // if only by a reset; forgotten with the port where connect() itself failed

    uint8_t family = 0;
    std::array<char, 48> id{};  // the kernel's name for it

    // Some PMIx servers listen on the node's public address.
    bool stays_on_node() const { return peer.is_loopback() || peer.address == local.address; }
};

// Anybody can fill a node with sockets, so only some of those are kept that are not the job's.
struct SocketChoice {
    uid_t user = 0;            // all of theirs
    std::set<uint16_t> ports;  // and all with an end on one of these
    size_t most = 0;           // in all
    size_t most_others = 0;  // both of those that Slurm or a listener of the job's may have, and of the rest
    bool only_listeners = false;  // which have a small table of their own
};

// Nothing if the kernel cannot tell, or there are too many.
std::optional<std::vector<TcpSocket>> tcp_sockets(const SocketChoice& choice);
// Asks for each singly. One that has gone is left as closing, and held by nobody. False if that fails.
bool read_again(const std::vector<TcpSocket*>& sockets);
bool can_list_tcp_sockets();

// Counts that change when a socket starts to listen or to dial. Far cheaper than the list.
std::string tcp_census();

// How often ICMP has told this node that a call cannot get through, as a firewall that rejects it does.
uint64_t unreachable_notices();

// Reports sockets as they are destroyed, which is all that a refused or brief connection leaves behind.
class ClosedSockets {
public:
    static ClosedSockets subscribe();
    bool works() const { return static_cast<bool>(subscription_); }
    // The kernel then drops the others, which would pile up unread.
    void keep_only_calls_to(uint16_t port) const;
    // Waits that long if there is none yet.
    std::vector<TcpSocket> take(Millis patience = {});

private:
    UniqueFd subscription_;
};

// Interface by address, without loopback and link-local ones.
std::map<std::string, std::string> own_addresses();

}  // namespace pmix_watch
