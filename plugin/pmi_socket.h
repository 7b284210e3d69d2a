#pragma once

#include <sys/epoll.h>

#include "base/unique_fd.h"

namespace pmix_watch {

// PMI has no connect to watch: a rank inherits its socket. But a socket turns writable anew whenever its peer
// has read from it, and epoll reports that edge without holding the socket open or touching its data.
// Returns an epoll descriptor that becomes readable with each message that the rank sends.
inline UniqueFd watch_pmi_socket(int socket) {
    UniqueFd watch(epoll_create1(EPOLL_CLOEXEC));
    epoll_event event{EPOLLOUT | EPOLLET, {}};
    if (epoll_ctl(watch.get(), EPOLL_CTL_ADD, socket, &event) != 0) return {};
    epoll_wait(watch.get(), &event, 1, 0);  // the edge of having been added
    return watch;
}

}  // namespace pmix_watch
