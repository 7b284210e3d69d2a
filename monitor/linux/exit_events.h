// The ways in which the kernel tells of an exit.
#pragma once

#include <optional>
#include <set>

#include "linux/netlink_socket.h"

namespace pmix_watch {

// The exits of the threads of some processes, from the process connector.
class ConnectorExits {
public:
    ConnectorExits();

    int fd() const { return socket_.get(); }  // negative in a container
    // The kernel then drops all other events, so a busy node does not wake the monitor.
    void listen_for(const std::set<pid_t>& processes) const;
    // False if some were lost.
    bool take(const std::function<void(pid_t process, int wait_status)>& visit) const;

private:
    UniqueFd socket_;
};

// Hangs up once the thread's exit status is set, and before its parent is told. It counts nothing.
class ThreadHangUp {
public:
    explicit ThreadHangUp(pid_t tid);
    ThreadHangUp(const ThreadHangUp&) = delete;
    ThreadHangUp& operator=(const ThreadHangUp&) = delete;
    ~ThreadHangUp();

    int fd() const { return event_.get(); }  // negative if the thread is exiting, or perf is refused

private:
    UniqueFd event_;
    void* page_ = nullptr;
};

// From Linux 6.15 on, the kernel keeps a reaped process's status for whoever holds its pidfd.
class KeptStatus {
public:
    KeptStatus() = default;
    explicit KeptStatus(pid_t process);

    std::optional<int> wait_status() const;

private:
    UniqueFd pidfd_;
};

}  // namespace pmix_watch
