#pragma once

#include <sys/epoll.h>

namespace pmix_watch {

// A descriptor's place in an epoll set. It must go before the descriptor: closing that is not enough while a
// child that has yet to exec holds a copy, and its events would then carry a pointer to freed memory.
class EpollEntry {
public:
    EpollEntry(int epoll, int fd, epoll_event event) : epoll_(epoll), fd_(fd) {
        epoll_ctl(epoll_, EPOLL_CTL_ADD, fd_, &event);
    }
    EpollEntry(const EpollEntry&) = delete;
    EpollEntry& operator=(const EpollEntry&) = delete;
    ~EpollEntry() { epoll_ctl(epoll_, EPOLL_CTL_DEL, fd_, nullptr); }

private:
    int epoll_;
    int fd_;
};

}  // namespace pmix_watch
