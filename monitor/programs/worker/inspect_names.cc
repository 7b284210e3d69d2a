#include <netdb.h>

#include <algorithm>
#include <memory>

#include "programs/worker/inspect.h"

namespace pmix_watch::worker {
namespace {

struct Resolved {
    std::vector<std::string> addresses;  // in the order in which a program would try them
    std::string reverse_name;            // of the first
};

Resolved resolve(const std::string& name) {
    const addrinfo hints{.ai_flags = AI_ADDRCONFIG, .ai_socktype = SOCK_STREAM};
    addrinfo* list = nullptr;
    Resolved resolved;
    if (getaddrinfo(name.c_str(), nullptr, &hints, &list) != 0) return resolved;
    const std::unique_ptr<addrinfo, void (*)(addrinfo*)> owner(list, freeaddrinfo);
    char text[NI_MAXHOST];
    for (const addrinfo* entry = list; entry != nullptr; entry = entry->ai_next)
        if (getnameinfo(entry->ai_addr, entry->ai_addrlen, text, sizeof text, nullptr, 0, NI_NUMERICHOST) ==
            0)
            resolved.addresses.emplace_back(text);
    if (getnameinfo(list->ai_addr, list->ai_addrlen, text, sizeof text, nullptr, 0, NI_NAMEREQD) == 0)
        resolved.reverse_name = text;
    return resolved;
}

}  // namespace

FactList serve(const InspectNames& request, UniqueFd /*none*/) {
    FactList facts;
    for (const std::string& name : request.names) {
        const auto [addresses, reverse_name] = resolve(name);
        const std::string address = addresses.empty() ? "" : addresses.front();
        facts.insert({Topic::resolves, name, address});
        if (reverse_name.empty() || reverse_name == name) continue;
        // An alias is fine as long as it leads back to the same address.
        const auto back = resolve(reverse_name).addresses;
        if (std::find(back.begin(), back.end(), address) == back.end())
            facts.insert({Topic::reverse_name, address, reverse_name});
    }
    return facts;
}

}  // namespace pmix_watch::worker
