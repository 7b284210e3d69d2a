// Where monitors listen. The uid comes from SPANK, so a step that lies about its job can meet only its own
// user's.
#pragma once

#include <sys/types.h>

#include <string>

#include "model/address.h"

namespace pmix_watch {

inline constexpr const char* socket_directory = "/run/pmix-watch";

// Root's alone: for other monitors.
inline std::string socket_path(uid_t uid, const Address& address) {
    return std::string(socket_directory) + '/' + std::to_string(uid) + '.' + std::to_string(address.job) +
           '.' + std::to_string(address.step) + '.' + address.node;
}

// The job's user's: for `pmix-watch status`.
inline std::string status_socket_path(uid_t uid, const Address& address) {
    return socket_path(uid, address) + '+';
}

}  // namespace pmix_watch
