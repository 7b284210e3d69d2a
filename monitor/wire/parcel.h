// A payload as slurmd delivers it to a socket: the sender's uid and the length, then the bytes.
#pragma once

#include <arpa/inet.h>

#include <cstring>
#include <optional>
#include <string>

namespace pmix_watch {

// In network order.
struct ParcelHeader {
    uint32_t uid;
    uint32_t length;
};

inline std::string wrapped(uid_t sender, std::string_view payload) {
    const ParcelHeader header{htonl(sender), htonl(static_cast<uint32_t>(payload.size()))};
    return std::string(reinterpret_cast<const char*>(&header), sizeof header).append(payload);
}

// Nothing if the parcel is cut short, overlong or too large, or if neither root nor `user` has sent it.
inline std::optional<std::string_view> unwrapped(std::string_view parcel, size_t largest_payload,
                                                 uid_t user = 0) {
    ParcelHeader header{};
    if (parcel.size() < sizeof header) return std::nullopt;
    std::memcpy(&header, parcel.data(), sizeof header);
    parcel.remove_prefix(sizeof header);
    if (parcel.size() != ntohl(header.length) || parcel.size() > largest_payload) return std::nullopt;
    if (header.uid != 0 && ntohl(header.uid) != user) return std::nullopt;
    return parcel;
}

}  // namespace pmix_watch
