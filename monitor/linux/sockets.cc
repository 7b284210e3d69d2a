#include "linux/sockets.h"

#include <arpa/inet.h>
#include <fmt/core.h>
#include <ifaddrs.h>
#include <linux/filter.h>
#include <linux/inet_diag.h>
#include <linux/netlink.h>
#include <linux/sock_diag.h>
#include <net/if.h>
#include <netinet/tcp.h>
#include <poll.h>

#include <bit>
#include <cstring>

#include "base/files.h"
#include "base/text.h"
#include "linux/netlink_socket.h"

namespace pmix_watch {
namespace {

constexpr size_t most_sockets_at_once = 2048;

// The C library's tcp_info ends before these counters, which the kernel has had since 4.2.
struct TcpInfo {
    uint8_t state, congestion_state, retransmits, unanswered_probes;
    uint8_t unused[116];
    uint64_t bytes_acked, bytes_received;
    uint32_t segments_sent, segments_received;
};

std::string address_text(int family, const void* address) {
    // Several times faster than inet_ntop, and a node's list can be long.
    if (const auto* byte = static_cast<const uint8_t*>(address); family == AF_INET)
        return fmt::format("{}.{}.{}.{}", byte[0], byte[1], byte[2], byte[3]);
    char text[INET6_ADDRSTRLEN] = {};
    inet_ntop(family, address, text, sizeof text);
    constexpr std::string_view mapped = "::ffff:";
    return text + (std::string_view(text).starts_with(mapped) ? mapped.size() : 0);
}

TcpSocket parse_socket(std::string_view bytes) {
    const auto message = netlink::as<inet_diag_msg>(bytes);
    TcpSocket socket;
    socket.state = message.idiag_state == TCP_LISTEN        ? TcpSocket::State::listening
                   : message.idiag_state == TCP_SYN_SENT    ? TcpSocket::State::connecting
                   : message.idiag_state == TCP_ESTABLISHED ? TcpSocket::State::established
                                                            : TcpSocket::State::closing;
    socket.local = {address_text(message.idiag_family, message.id.idiag_src), ntohs(message.id.idiag_sport)};
    socket.peer = {address_text(message.idiag_family, message.id.idiag_dst), ntohs(message.id.idiag_dport)};
    socket.inode = message.idiag_inode;
    socket.uid = message.idiag_uid;
    socket.family = message.idiag_family;
    socket.id = std::bit_cast<decltype(socket.id)>(message.id);
    const auto info = netlink::as<TcpInfo>(
        netlink::attribute_in(bytes.substr(std::min(sizeof message, bytes.size())), INET_DIAG_INFO));
    socket.bytes_received = info.bytes_received;
    socket.bytes_moved = info.bytes_acked + info.bytes_received;
    // A send that the node's own firewall drops is never counted as a retransmission, only probed again.
    socket.retransmits = std::max(info.retransmits, info.unanswered_probes);
    socket.was_answered = info.segments_received > 0;
    return socket;
}

netlink::Take adding_to(std::vector<TcpSocket>& sockets) {
    return [&sockets](std::string_view body) {
        sockets.push_back(parse_socket(body));
        return sockets.size() < most_sockets_at_once;
    };
}

bool dump(uint8_t family, const netlink::Take& take, uint32_t states) {
    const inet_diag_req_v2 request{family, IPPROTO_TCP, 1 << (INET_DIAG_INFO - 1), 0, states};
    const UniqueFd socket = netlink::open(NETLINK_SOCK_DIAG);
    return netlink::send(socket, SOCK_DIAG_BY_FAMILY, NLM_F_REQUEST | NLM_F_DUMP,
                         netlink::bytes_of(request)) &&
           netlink::receive(socket, take);
}

// Keeps those whose field of this size and offset passes the comparison.
void filter_notices(const UniqueFd& subscription, uint16_t size, size_t offset, uint16_t comparison,
                    uint32_t value) {
    sock_filter filter[] = {
        BPF_STMT(BPF_LD | BPF_ABS | size, static_cast<uint32_t>(sizeof(nlmsghdr) + offset)),
        BPF_JUMP(BPF_JMP | BPF_K | comparison, value, 0, 1), BPF_STMT(BPF_RET | BPF_K, UINT32_MAX),
        BPF_STMT(BPF_RET | BPF_K, 0)};
    const sock_fprog program{std::size(filter), filter};
    setsockopt(subscription.get(), SOL_SOCKET, SO_ATTACH_FILTER, &program, sizeof program);
}

}  // namespace

std::optional<std::vector<TcpSocket>> tcp_sockets(const SocketChoice& choice) {
    std::vector<TcpSocket> sockets;
    size_t telling = 0, rest = 0;
    const netlink::Take take = [&](std::string_view body) {
        const auto message = netlink::as<inet_diag_msg>(body);
        const uint8_t state = message.idiag_state;
        const bool is_jobs = (message.idiag_inode != 0 && message.idiag_uid == choice.user) ||
                             choice.ports.contains(ntohs(message.id.idiag_sport)) ||
                             choice.ports.contains(ntohs(message.id.idiag_dport));
        const bool may_tell = message.idiag_inode == 0
                                  ? state == TCP_ESTABLISHED
                                  : message.idiag_uid == 0 && (state == TCP_LISTEN || state == TCP_SYN_SENT);
        if (is_jobs || ++(may_tell ? telling : rest) <= choice.most_others)
            sockets.push_back(parse_socket(body));
        return sockets.size() <= choice.most;
    };
    const uint32_t states = choice.only_listeners ? 1U << TCP_LISTEN : ~0U;
    if (!dump(AF_INET, take, states)) return std::nullopt;
    // A dump walks the kernel's whole table of connections, even to find none.
    const std::string use = read_file("/proc/net/sockstat6");
    if (!use.empty() && !use.starts_with("TCP6: inuse 0\n") && !dump(AF_INET6, take, states))
        return std::nullopt;
    return sockets;
}

bool read_again(const std::vector<TcpSocket*>& sockets) {
    const UniqueFd kernel = sockets.empty() ? UniqueFd() : netlink::open(NETLINK_SOCK_DIAG);
    for (TcpSocket* socket : sockets) {
        const inet_diag_req_v2 request{socket->family,
                                       IPPROTO_TCP,
                                       1 << (INET_DIAG_INFO - 1),
                                       0,
                                       ~0U,
                                       std::bit_cast<inet_diag_sockid>(socket->id)};
        if (!netlink::send(kernel, SOCK_DIAG_BY_FAMILY, NLM_F_REQUEST, netlink::bytes_of(request)))
            return false;
        bool is_there = false;
        netlink::receive(kernel, [&](std::string_view body) {
            *socket = parse_socket(body);
            return !(is_there = true);
        });
        if (is_there) continue;
        if (errno != ENOENT && errno != ESTALE) return false;
        socket->state = TcpSocket::State::closing;
        socket->inode = 0;
    }
    return true;
}

bool can_list_tcp_sockets() {
    return dump(
        AF_INET, [](std::string_view) { return true; }, 1U << TCP_LISTEN);
}

std::string tcp_census() {
    const std::string text = read_file("/proc/net/sockstat") + read_file("/proc/net/sockstat6");
    std::string census;
    for (const std::string_view line : split(text, '\n'))
        if (line.starts_with("TCP")) census += line.substr(0, line.find(" orphan"));
    return census;
}

uint64_t unreachable_notices() {
    const std::string text = read_file("/proc/net/snmp") + read_file("/proc/net/snmp6");
    uint64_t notices = 0;
    // IPv4 has a line of names above a line of numbers, and IPv6 a line for each counter.
    std::vector<std::string_view> above;
    for (const std::string_view line : split(text, '\n')) {
        auto parts = words(line);
        const size_t column = std::ranges::find(above, "InDestUnreachs") - above.begin();
        if (column < std::min(above.size(), parts.size()))
            notices += parse_number<uint64_t>(parts[column]).value_or(0);
        if (parts.size() == 2 && parts[0] == "Icmp6InDestUnreachs")
            notices += parse_number<uint64_t>(parts[1]).value_or(0);
        above = std::move(parts);
    }
    return notices;
}

ClosedSockets ClosedSockets::subscribe() {
    ClosedSockets closed;
    closed.subscription_ = netlink::open(
        NETLINK_SOCK_DIAG, 1U << (SKNLGRP_INET_TCP_DESTROY - 1) | 1U << (SKNLGRP_INET6_TCP_DESTROY - 1));
    // UCX opens hundreds of sockets only to ask about devices. Their notices would crowd out the rest.
    constexpr size_t both_ports = offsetof(inet_diag_msg, id.idiag_sport);
    filter_notices(closed.subscription_, BPF_W, both_ports, BPF_JGT, 0);
    return closed;
}

void ClosedSockets::keep_only_calls_to(uint16_t port) const {
    filter_notices(subscription_, BPF_H, offsetof(inet_diag_msg, id.idiag_dport), BPF_JEQ, port);
}

std::vector<TcpSocket> ClosedSockets::take(Millis patience) {
    if (!subscription_) return {};
    if (pollfd news{subscription_.get(), POLLIN, 0}; patience > 0ms)
        poll(&news, 1, static_cast<int>(patience.count()));
    std::vector<TcpSocket> sockets;
    netlink::receive_events(subscription_, adding_to(sockets));
    return sockets;
}

std::map<std::string, std::string> own_addresses() {
    std::map<std::string, std::string> addresses;
    ifaddrs* list = nullptr;
    if (getifaddrs(&list) != 0) return addresses;
    for (const ifaddrs* entry = list; entry != nullptr; entry = entry->ifa_next) {
        if (entry->ifa_addr == nullptr || (entry->ifa_flags & IFF_LOOPBACK) != 0) continue;
        if (entry->ifa_addr->sa_family == AF_INET)
            addresses[address_text(AF_INET, &reinterpret_cast<sockaddr_in*>(entry->ifa_addr)->sin_addr)] =
                entry->ifa_name;
        if (entry->ifa_addr->sa_family == AF_INET6)
            addresses[address_text(AF_INET6, &reinterpret_cast<sockaddr_in6*>(entry->ifa_addr)->sin6_addr)] =
                entry->ifa_name;
    }
    freeifaddrs(list);
    std::erase_if(addresses, [](const auto& entry) { return entry.first.starts_with("fe80:"); });
    return addresses;
}

}  // namespace pmix_watch
