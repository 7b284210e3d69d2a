#include "linux/netlink_socket.h"

#include <linux/netlink.h>
#include <sys/socket.h>

#include <cerrno>

namespace pmix_watch::netlink {
namespace {

constexpr size_t largest_datagram = 32768;

std::string_view after(std::string_view bytes, size_t length) {
    return bytes.substr(std::min<size_t>(NLMSG_ALIGN(length), bytes.size()));
}

// False if the datagram is malformed, or `visit` has had enough.
bool for_each_message(std::string_view datagram,
                      const std::function<bool(const nlmsghdr&, std::string_view)>& visit) {
    while (datagram.size() >= sizeof(nlmsghdr)) {
        const auto header = as<nlmsghdr>(datagram);
        if (header.nlmsg_len < sizeof header ||
            !visit(header, datagram.substr(sizeof header, header.nlmsg_len - sizeof header)))
            return false;
        datagram = after(datagram, header.nlmsg_len);
    }
    return true;
}

}  // namespace

UniqueFd open(int protocol, uint32_t groups) {
    UniqueFd netlink(socket(AF_NETLINK, SOCK_DGRAM | SOCK_CLOEXEC, protocol));
    const sockaddr_nl address{.nl_family = AF_NETLINK, .nl_groups = groups};
    if (groups != 0 && bind(netlink.get(), reinterpret_cast<const sockaddr*>(&address), sizeof address) != 0)
        return {};
    return netlink;
}

bool send(const UniqueFd& socket, uint16_t type, uint16_t flags, std::string_view body) {
    const nlmsghdr header{static_cast<uint32_t>(sizeof header + body.size()), type, flags};
    const std::string message = bytes_of(header).append(body);
    return ::send(socket.get(), message.data(), message.size(), 0) > 0;
}

bool receive(const UniqueFd& socket, const Take& take) {
    char buffer[largest_datagram];
    bool complete = false;
    const auto visit = [&](const nlmsghdr& header, std::string_view body) {
        if (header.nlmsg_type >= NLMSG_MIN_TYPE) return take(body);
        errno = -as<int>(body);
        complete = errno == 0;
        return false;
    };
    for (ssize_t size = 0; (size = recv(socket.get(), buffer, sizeof buffer, 0)) > 0;)
        if (!for_each_message({buffer, static_cast<size_t>(size)}, visit)) break;
    return complete;
}

bool receive_events(const UniqueFd& socket, const Take& take) {
    char buffer[largest_datagram];
    for (bool complete = true;;) {
        const ssize_t size = recv(socket.get(), buffer, sizeof buffer, MSG_DONTWAIT);
        if (size < 0 && errno == ENOBUFS)
            complete = false;
        else if (size <= 0)
            return complete;
        else if (!for_each_message({buffer, static_cast<size_t>(size)},
                                   [&](const nlmsghdr&, std::string_view body) { return take(body); }))
            return false;
    }
}

std::string attribute(uint16_t type, uint32_t value) {
    return bytes_of(nlattr{sizeof(nlattr) + sizeof value, type}) + bytes_of(value);
}

void for_each_attribute(std::string_view bytes, uint16_t type,
                        const std::function<void(std::string_view)>& visit) {
    while (bytes.size() >= sizeof(nlattr)) {
        const auto header = as<nlattr>(bytes);
        if (header.nla_len < sizeof header) return;
        if ((header.nla_type & NLA_TYPE_MASK) == type)
            visit(bytes.substr(sizeof header, header.nla_len - sizeof header));
        bytes = after(bytes, header.nla_len);
    }
}

std::string_view attribute_in(std::string_view bytes, uint16_t type) {
    std::string_view found;
    for_each_attribute(bytes, type, [&](std::string_view value) { found = value; });
    return found;
}

}  // namespace pmix_watch::netlink
