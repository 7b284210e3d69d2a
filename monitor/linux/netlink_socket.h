// The framing that sock_diag, the process connector and RDMA share.
#pragma once

#include <cstring>
#include <functional>
#include <string>
#include <string_view>

#include "base/unique_fd.h"

namespace pmix_watch::netlink {

// What the kernel left out stays zero.
template <class T>
T as(std::string_view bytes) {
    T value{};
    if (!bytes.empty()) std::memcpy(&value, bytes.data(), std::min(sizeof value, bytes.size()));
    return value;
}

template <class T>
std::string bytes_of(const T& value) {
    return {reinterpret_cast<const char*>(&value), sizeof value};
}

// Subscribed to `groups`. None if the kernel refuses.
UniqueFd open(int protocol, uint32_t groups = 0);
bool send(const UniqueFd& socket, uint16_t type, uint16_t flags, std::string_view body);

// Hands over each message's body, until `take` returns false. Returns whether a reply came to its proper end.
using Take = std::function<bool(std::string_view body)>;
bool receive(const UniqueFd& socket, const Take& take);
// The same for what a subscription has brought so far. False if some of that was lost.
bool receive_events(const UniqueFd& socket, const Take& take);

std::string attribute(uint16_t type, uint32_t value);
void for_each_attribute(std::string_view bytes, uint16_t type,
                        const std::function<void(std::string_view)>& visit);
std::string_view attribute_in(std::string_view bytes, uint16_t type);  // empty if there is none

}  // namespace pmix_watch::netlink
