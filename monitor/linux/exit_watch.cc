#include "linux/exit_watch.h"

#include <poll.h>
#include <sys/ioctl.h>
#include <sys/syscall.h>

#include "linux/proc.h"

namespace pmix_watch {
namespace {

// PIDFD_GET_INFO, which knows the status of a reaped process from Linux 6.15 on.
struct PidfdInfo {
    uint64_t mask;
    uint64_t cgroup;
    uint32_t ids[11];
    int32_t wait_status;
};
constexpr uint64_t pidfd_info_exit = 1U << 3;
constexpr unsigned long pidfd_get_info = _IOWR(0xFF, 11, PidfdInfo);

}  // namespace

ExitWatch::ExitWatch(pid_t pid) : pid_(pid), pidfd_(syscall(SYS_pidfd_open, pid, 0)) {}

bool ExitWatch::has_ended() const {
    pollfd readable{fd(), POLLIN, 0};
    return poll(&readable, 1, 0) > 0;
}

Exit ExitWatch::exit() const {
    // The pid is still this process's if the descriptor finds it unreaped afterwards.
    const auto zombie = proc::Reader().stat(pid_);
    if (zombie && zombie->is_dead() && syscall(SYS_pidfd_send_signal, fd(), 0, nullptr, 0) == 0)
        return Exit::from_wait_status(zombie->wait_status);
    PidfdInfo info{pidfd_info_exit};
    if (ioctl(fd(), pidfd_get_info, &info) != 0 || (info.mask & pidfd_info_exit) == 0) return {};
    return Exit::from_wait_status(info.wait_status);
}

UniqueFd ExitWatch::copy_of_descriptor(int fd) const {
    return UniqueFd(syscall(SYS_pidfd_getfd, pidfd_.get(), fd, 0));
}

}  // namespace pmix_watch
