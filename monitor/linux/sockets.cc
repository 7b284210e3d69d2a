#include "linux/sockets.h"

#include <arpa/inet.h>
#include <fmt/core.h>
#include <ifaddrs.h>
#include <linux/inet_diag.h>
#include <linux/netlink.h>
#include <linux/rtnetlink.h>
#include <linux/sock_diag.h>
#include <net/if.h>
#include <netinet/tcp.h>

#include <cstring>

#include "base/files.h"
#include "base/text.h"

namespace pmix_watch {
namespace {

constexpr size_t most_sockets = 1 << 18;

// The C library's tcp_info ends before these counters, which the kernel has had since 4.1.
struct TcpInfo {
    uint8_t state, congestion_state, retransmits, unanswered_probes;
    uint8_t unused[116];
    uint64_t bytes_acked, bytes_received;
};

template <class T>
T prefix_as(std::string_view bytes) {
    T value{};
    std::memcpy(&value, bytes.data(), std::min(sizeof value, bytes.size()));
    return value;
}

std::string_view after(std::string_view bytes, size_t length) {
    return bytes.substr(std::min<size_t>(NLMSG_ALIGN(length), bytes.size()));
}

std::string address_text(int family, const void* address) {
    char text[INET6_ADDRSTRLEN] = {};
    inet_ntop(family, address, text, sizeof text);
    constexpr std::string_view mapped = "::ffff:";
    return text + (std::string_view(text).starts_with(mapped) ? mapped.size() : 0);
}

TcpSocket parse_socket(std::string_view bytes) {
    const auto message = prefix_as<inet_diag_msg>(bytes);
    TcpSocket socket;
    socket.state = message.idiag_state == TCP_LISTEN        ? TcpSocket::State::listening
                   : message.idiag_state == TCP_SYN_SENT    ? TcpSocket::State::connecting
                   : message.idiag_state == TCP_ESTABLISHED ? TcpSocket::State::established
                                                            : TcpSocket::State::closing;
    socket.local = {address_text(message.idiag_family, message.id.idiag_src), ntohs(message.id.idiag_sport)};
    socket.peer = {address_text(message.idiag_family, message.id.idiag_dst), ntohs(message.id.idiag_dport)};
    socket.inode = message.idiag_inode;
    socket.uid = message.idiag_uid;
    for (bytes = after(bytes, sizeof message); bytes.size() >= sizeof(rtattr);) {
        const auto attribute = prefix_as<rtattr>(bytes);
        if (attribute.rta_len < sizeof attribute) break;
        if (attribute.rta_type == INET_DIAG_INFO) {
            const auto info =
                prefix_as<TcpInfo>(bytes.substr(sizeof attribute, attribute.rta_len - sizeof attribute));
            socket.bytes_received = info.bytes_received;
            socket.bytes_moved = info.bytes_acked + info.bytes_received;
            // A send that the node's own firewall drops is never counted as a retransmission, only probed
            // again.
            socket.retransmits = std::max(info.retransmits, info.unanswered_probes);
        }
        bytes = after(bytes, attribute.rta_len);
    }
    return socket;
}

// Returns whether a dump came to its proper end.
bool receive_sockets(const UniqueFd& netlink, int flags, std::vector<TcpSocket>& sockets) {
    char buffer[32768];
    for (ssize_t size = 0;
         sockets.size() < most_sockets && (size = recv(netlink.get(), buffer, sizeof buffer, flags)) != 0;) {
        if (size < 0 && errno == ENOBUFS) continue;  // some reports were lost
        if (size < 0) return false;
        for (std::string_view rest(buffer, size); rest.size() >= sizeof(nlmsghdr);) {
            const auto header = prefix_as<nlmsghdr>(rest);
            if (header.nlmsg_type != SOCK_DIAG_BY_FAMILY || header.nlmsg_len < sizeof header)
                return header.nlmsg_type == NLMSG_DONE && prefix_as<int>(rest.substr(sizeof header)) == 0;
            sockets.push_back(parse_socket(rest.substr(sizeof header, header.nlmsg_len - sizeof header)));
            rest = after(rest, header.nlmsg_len);
        }
    }
    return false;
}

UniqueFd open_netlink() {
    return UniqueFd(socket(AF_NETLINK, SOCK_DGRAM | SOCK_CLOEXEC, NETLINK_SOCK_DIAG));
}

bool dump(uint8_t family, std::vector<TcpSocket>& sockets, uint32_t states = ~0U) {
    struct {
        nlmsghdr header;
        inet_diag_req_v2 body;
    } request{{sizeof request, SOCK_DIAG_BY_FAMILY, NLM_F_REQUEST | NLM_F_DUMP},
              {family, IPPROTO_TCP, 1 << (INET_DIAG_INFO - 1), 0, states}};
    const UniqueFd netlink = open_netlink();
    return send(netlink.get(), &request, sizeof request, 0) > 0 && receive_sockets(netlink, 0, sockets);
}

}  // namespace

std::optional<std::vector<TcpSocket>> tcp_sockets() {
    std::vector<TcpSocket> sockets;
    if (!dump(AF_INET, sockets)) return std::nullopt;
    // A dump walks the kernel's whole table of connections, even to find none.
    const std::string use = read_file("/proc/net/sockstat6");
    if (!use.empty() && !use.starts_with("TCP6: inuse 0\n")) dump(AF_INET6, sockets);
    return sockets;
}

bool can_list_tcp_sockets() {
    std::vector<TcpSocket> listeners;
    return dump(AF_INET, listeners, 1U << TCP_LISTEN);
}

std::string tcp_census() {
    const std::string text = read_file("/proc/net/sockstat") + read_file("/proc/net/sockstat6");
    std::string census;
    for (const std::string_view line : split(text, '\n'))
        if (line.starts_with("TCP")) census += line.substr(0, line.find(" orphan"));
    return census;
}

ClosedSockets ClosedSockets::subscribe() {
    const sockaddr_nl groups{
        .nl_family = AF_NETLINK,
        .nl_groups = 1U << (SKNLGRP_INET_TCP_DESTROY - 1) | 1U << (SKNLGRP_INET6_TCP_DESTROY - 1)};
    ClosedSockets closed;
    if (UniqueFd netlink = open_netlink();
        bind(netlink.get(), reinterpret_cast<const sockaddr*>(&groups), sizeof groups) == 0)
        closed.subscription_ = std::move(netlink);
    return closed;
}

std::vector<TcpSocket> ClosedSockets::take() {
    std::vector<TcpSocket> sockets;
    if (subscription_) receive_sockets(subscription_, MSG_DONTWAIT, sockets);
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

uint64_t rdma_bytes(const std::string& devices) {
    constexpr size_t most_ports = 64;
    constexpr uint64_t bytes_per_count = 4;
    uint64_t total = 0;
    for (const std::string& device : list_directory(devices, most_ports))
        for (const std::string& port :
             list_directory(fmt::format("{}/{}/ports", devices, device), most_ports))
            for (const char* counter : {"port_xmit_data", "port_rcv_data"}) {
                const std::string text =
                    read_file(fmt::format("{}/{}/ports/{}/counters/{}", devices, device, port, counter));
                total += bytes_per_count * parse_number<uint64_t>(trimmed(text)).value_or(0);
            }
    return total;
}

}  // namespace pmix_watch
