// Host names and addresses, as text. A look-up may wait for the name server.
#pragma once

#include <cstdint>
#include <string>
#include <vector>

namespace pmix_watch {

inline bool is_loopback(std::string_view address) {
    return address.starts_with("127.") || address == "::1";
}

enum class Family : uint8_t { any, ipv4 };

// In the order in which a program would try them.
std::vector<std::string> addresses_of(const std::string& name, Family family);
// The address's name, if that does not lead back to it; else empty. An alias that does is fine.
std::string wrong_reverse_name(const std::string& address, Family family);

}  // namespace pmix_watch
