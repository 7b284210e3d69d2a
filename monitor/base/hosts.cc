#include "base/hosts.h"

#include <netdb.h>

#include <algorithm>

namespace pmix_watch {
namespace {

// Each address of the host, in the form that getnameinfo's flag asks for.
std::vector<std::string> look_up(const std::string& host, Family family, int form) {
    const addrinfo hints{.ai_flags = family == Family::any ? AI_ADDRCONFIG : 0,
                         .ai_family = family == Family::any ? AF_UNSPEC : AF_INET,
                         .ai_socktype = SOCK_STREAM};
    addrinfo* list = nullptr;
    if (getaddrinfo(host.c_str(), nullptr, &hints, &list) != 0) return {};
    std::vector<std::string> found;
    char text[NI_MAXHOST];
    for (const addrinfo* entry = list; entry != nullptr; entry = entry->ai_next)
        if (getnameinfo(entry->ai_addr, entry->ai_addrlen, text, sizeof text, nullptr, 0, form) == 0)
            found.emplace_back(text);
    freeaddrinfo(list);
    return found;
}

}  // namespace

std::vector<std::string> addresses_of(const std::string& name, Family family) {
    return look_up(name, family, NI_NUMERICHOST);
}

std::string wrong_reverse_name(const std::string& address, Family family) {
    for (const std::string& name : look_up(address, family, NI_NAMEREQD))
        if (std::ranges::count(addresses_of(name, family), address) == 0) return name;
    return {};
}

}  // namespace pmix_watch
