#include "linux/netlink_socket.h"

#include <libmnl/libmnl.h>
#include <sys/socket.h>

#include <cerrno>

namespace pmix_watch::netlink {
namespace {

constexpr size_t largest_datagram = 32768;

using Visit = std::function<bool(uint16_t type, std::string_view body)>;

// Visits the messages of one datagram. False if there is none, or `visit` has had enough.
bool receive_datagram(const UniqueFd& socket, int flags, const Visit& visit) {
    alignas(nlmsghdr) char buffer[largest_datagram];
    auto left = static_cast<int>(recv(socket.get(), buffer, sizeof buffer, flags));
    if (left <= 0) return false;
    for (const auto* message = reinterpret_cast<const nlmsghdr*>(buffer); mnl_nlmsg_ok(message, left);
         message = mnl_nlmsg_next(message, &left))
        if (!visit(message->nlmsg_type, {static_cast<const char*>(mnl_nlmsg_get_payload(message)),
                                         mnl_nlmsg_get_payload_len(message)}))
            return false;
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
    std::string buffer(MNL_ALIGN(mnl_nlmsg_size(body.size())), '\0');
    nlmsghdr* message = mnl_nlmsg_put_header(buffer.data());
    message->nlmsg_type = type;
    message->nlmsg_flags = flags;
    body.copy(static_cast<char*>(mnl_nlmsg_put_extra_header(message, body.size())), body.size());
    return ::send(socket.get(), message, message->nlmsg_len, 0) > 0;
}

bool receive(const UniqueFd& socket, const Take& take) {
    bool complete = false;
    const auto visit = [&](uint16_t type, std::string_view body) {
        if (type >= NLMSG_MIN_TYPE) return take(body);
        errno = -as<int>(body);
        complete = errno == 0;
        return false;
    };
    while (receive_datagram(socket, 0, visit)) continue;
    return complete;
}

bool receive_events(const UniqueFd& socket, const Take& take) {
    for (bool complete = true;; complete = false) {
        bool wants_more = true;
        const auto visit = [&](uint16_t, std::string_view body) { return wants_more = take(body); };
        while (receive_datagram(socket, MSG_DONTWAIT, visit)) continue;
        if (!wants_more || errno != ENOBUFS) return complete && wants_more;
    }
}

std::string attribute(uint16_t type, uint32_t value) {
    return bytes_of(nlattr{sizeof(nlattr) + sizeof value, type}) + bytes_of(value);
}

void for_each_attribute(std::string_view bytes, uint16_t type,
                        const std::function<void(std::string_view)>& visit) {
    const auto* next = reinterpret_cast<const nlattr*>(bytes.data());
    for (; mnl_attr_ok(next, static_cast<int>(bytes.end() - reinterpret_cast<const char*>(next)));
         next = mnl_attr_next(next))
        if (mnl_attr_get_type(next) == type)
            visit({static_cast<const char*>(mnl_attr_get_payload(next)), mnl_attr_get_payload_len(next)});
}

std::string_view attribute_in(std::string_view bytes, uint16_t type) {
    std::string_view found;
    for_each_attribute(bytes, type, [&](std::string_view value) { found = value; });
    return found;
}

}  // namespace pmix_watch::netlink
