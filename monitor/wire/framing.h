// Whole messages over the stream between the monitor and a worker: a length, then the bytes.
#pragma once

#include <poll.h>

#include <cerrno>
#include <climits>

#include "base/fd_passing.h"
#include "wire/requests.h"

namespace pmix_watch::worker {

inline bool wait_until_ready(int socket, short events, Instant deadline) {
    pollfd ready{socket, events, 0};
    const Millis left = std::min(elapsed(Clock::now(), deadline), Millis(INT_MAX));
    const int result = poll(&ready, 1, static_cast<int>(left.count()));
    return result > 0 || (result < 0 && errno == EINTR);
}

inline bool send_message(int socket, const std::string& payload, int fd, Instant deadline) {
    const auto size = static_cast<uint32_t>(payload.size());
    const std::string whole = std::string(reinterpret_cast<const char*>(&size), sizeof size) + payload;
    for (std::string_view rest = whole; !rest.empty();) {
        const ssize_t sent = send_with_fd(socket, rest, rest.size() == whole.size() ? fd : -1);
        if (sent > 0)
            rest.remove_prefix(sent);
        else if (errno != EAGAIN || !wait_until_ready(socket, POLLOUT, deadline))
            return false;
    }
    return true;
}

inline bool receive_exactly(int socket, char* buffer, size_t size, UniqueFd* fd, Instant deadline) {
    while (size > 0) {
        if (!wait_until_ready(socket, POLLIN, deadline)) return false;
        const ssize_t received = receive_with_fd(socket, buffer, size, fd);
        if (received == 0 || (received < 0 && errno != EAGAIN)) return false;
        buffer += std::max<ssize_t>(received, 0);
        size -= std::max<ssize_t>(received, 0);
    }
    return true;
}

inline std::optional<std::string> receive_message(int socket, UniqueFd* fd, size_t largest,
                                                  Instant deadline) {
    uint32_t size = 0;
    if (!receive_exactly(socket, reinterpret_cast<char*>(&size), sizeof size, fd, deadline) || size > largest)
        return std::nullopt;
    std::string payload(size, '\0');
    if (!receive_exactly(socket, payload.data(), size, nullptr, deadline)) return std::nullopt;
    return payload;
}

}  // namespace pmix_watch::worker
