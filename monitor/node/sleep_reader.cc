#include "node/sleep_reader.h"

#include <fmt/core.h>
#include <poll.h>
#include <sys/syscall.h>

#include <cstring>

namespace pmix_watch {
namespace {

constexpr size_t most_descriptors_of_a_sleep = 32;

enum class Sleep : uint8_t {
    other,
    read,
    write,
    open,
    open_at,
    connect,
    accept,
    child,
    timer,
    signal,
    futex,
    poll,
    select,
    epoll
};

constexpr std::pair<long, Sleep> sleeps[] = {
    {SYS_read, Sleep::read},
    {SYS_readv, Sleep::read},
    {SYS_pread64, Sleep::read},
    {SYS_recvfrom, Sleep::read},
    {SYS_recvmsg, Sleep::read},
    {SYS_write, Sleep::write},
    {SYS_writev, Sleep::write},
    {SYS_pwrite64, Sleep::write},
    {SYS_sendto, Sleep::write},
    {SYS_sendmsg, Sleep::write},
    {SYS_openat, Sleep::open_at},
    {SYS_connect, Sleep::connect},
    {SYS_accept, Sleep::accept},
    {SYS_accept4, Sleep::accept},
    {SYS_wait4, Sleep::child},
    {SYS_waitid, Sleep::child},
    {SYS_nanosleep, Sleep::timer},
    {SYS_clock_nanosleep, Sleep::timer},
    {SYS_rt_sigsuspend, Sleep::signal},
    {SYS_rt_sigtimedwait, Sleep::signal},
    {SYS_futex, Sleep::futex},
    {SYS_ppoll, Sleep::poll},
    {SYS_pselect6, Sleep::select},
    {SYS_epoll_pwait, Sleep::epoll},
#ifdef SYS_open  // newer processors have only the calls above
    {SYS_open, Sleep::open},
    {SYS_pause, Sleep::signal},
    {SYS_poll, Sleep::poll},
    {SYS_select, Sleep::select},
    {SYS_epoll_wait, Sleep::epoll},
#endif
};

Sleep sleep_of(const proc::SystemCall& call) {
    for (const auto& [number, sleep] : sleeps)
        if (number == call.number) return sleep;
    return Sleep::other;
}

const Mapping* semaphore_of(const Process& process, const proc::SystemCall& call) {
    for (const Mapping& semaphore : process.maps.semaphores)
        if (sleep_of(call) == Sleep::futex && semaphore.holds(call.arguments[0])) return &semaphore;
    return nullptr;
}

}  // namespace

std::string SleepReader::object(const Process& process, uint64_t descriptor) const {
    const std::string number = std::to_string(descriptor);
    std::string target = context_.kernel.link(process.pid, "fd/" + number);
    if (const auto inode = context_.kernel.socket_at(process.pid, number); inode && descriptor > 2) {
        const TcpSocket* socket = network_.socket_of(*inode);
        if (socket == nullptr) return "a socket";
        return socket->peer.is_unspecified() ? fmt::format("port {}", socket->local.port)
                                             : fmt::format("{}:{}", socket->peer.address, socket->peer.port);
    }
    if (target.starts_with('/') && (descriptor > 2 || !target.starts_with("/dev/"))) return target;
    if (descriptor <= 2) return std::array{"standard input", "standard output", "standard error"}[descriptor];
    return target.starts_with("pipe:") ? "a pipe" : "descriptor " + number;
}

// Of a long list, only the first.
std::vector<uint64_t> SleepReader::descriptors_of(const Process& process, const proc::SystemCall& call) {
    const Sleep sleep = sleep_of(call);
    if (sleep == Sleep::read || sleep == Sleep::write || sleep == Sleep::connect) return {call.arguments[0]};
    std::vector<uint64_t> descriptors;
    if (sleep == Sleep::poll && call.arguments[1] > 0) {
        const std::string bytes = reader_.bytes_at(process, call.arguments[0]);
        for (size_t index = 0; index < std::min<uint64_t>(call.arguments[1], bytes.size() / sizeof(pollfd));
             ++index) {
            pollfd one{};
            std::memcpy(&one, &bytes[index * sizeof one], sizeof one);
            descriptors.push_back(static_cast<uint32_t>(one.fd));
        }
    } else if (sleep == Sleep::select && call.arguments[0] > 0 && call.arguments[1] != 0) {
        const std::string bits = reader_.bytes_at(process, call.arguments[1]);
        for (uint64_t fd = 0; fd < std::min<uint64_t>(call.arguments[0], 8 * bits.size()); ++fd)
            if ((bits[fd / 8] >> (fd % 8) & 1) != 0 && descriptors.size() < most_descriptors_of_a_sleep)
                descriptors.push_back(fd);
    }
    return descriptors;
}

std::optional<uint64_t> SleepReader::only_descriptor(const Process& process, const proc::SystemCall& call) {
    const auto all = has_one_object(call) ? descriptors_of(process, call) : std::vector<uint64_t>();
    return all.empty() ? std::nullopt : std::optional(all.front());
}

std::string SleepReader::describe_poll(const Process& process, const proc::SystemCall& call) {
    const uint64_t count = call.arguments[1];
    // That is how pause() is made where the kernel has no such call.
    if (count == 0)
        return call.number == SYS_ppoll && call.arguments[2] == 0 ? "waiting for a signal"
                                                                  : "waiting for a timer";
    const auto only = only_descriptor(process, call);
    return "waiting for " + (only ? object(process, *only) : "input on its descriptors");
}

std::string SleepReader::describe(const Process& process, const proc::SystemCall& call) {
    const auto it = [&] { return object(process, call.arguments[0]); };
    const auto path_at = [&](uint64_t address) {
        return std::string(split(reader_.bytes_at(process, address), '\0').front());
    };
    if (call.waits_for_file_lock()) {
        const auto holder = context_.kernel.holder_of_awaited_lock(process.pid);
        const bool is_own = holder && context_.kernel.is_debuggable_by(*holder, context_.setup.user);
        return "waiting for a lock on " + it() + (is_own ? fmt::format(", held by pid {}", *holder) : "");
    }
    if (const Mapping* semaphore = semaphore_of(process, call))
        return "waiting for the semaphore " + semaphore->path;
    switch (sleep_of(call)) {
        case Sleep::read: return (call.arguments[0] == 0 ? "reading " : "reading from ") + it();
        case Sleep::write: return "writing to " + it();
        case Sleep::open: return "opening " + path_at(call.arguments[0]);
        case Sleep::open_at: return "opening " + path_at(call.arguments[1]);
        case Sleep::connect: return "connecting to " + it();
        case Sleep::accept: return "waiting for a connection on " + it();
        case Sleep::child: return "waiting for a child process";
        case Sleep::timer: return "waiting for a timer";
        case Sleep::signal: return "waiting for a signal";
        case Sleep::futex: return "waiting for a lock or another thread";
        case Sleep::poll: return describe_poll(process, call);
        case Sleep::select:
            return call.arguments[0] == 0 ? "waiting for a timer" : "waiting for input on its descriptors";
        case Sleep::epoll: return "waiting for input on its descriptors";
        default:
            return call.descriptor    ? "waiting for " + it()
                   : call.number >= 0 ? fmt::format("waiting in system call {}", call.number)
                                      : "";
    }
}

std::pair<std::string, Obstacle> SleepReader::blocked_on(const Process& process, pid_t tid) {
    const auto call = process.debuggable ? context_.kernel.system_call(process.pid, tid) : std::nullopt;
    if (!call) return {};
    const auto only = only_descriptor(process, *call);
    const TcpSocket* socket =
        only ? network_.socket_of(context_.kernel.socket_at(process.pid, std::to_string(*only)).value_or(0))
             : nullptr;
    const bool dials_x11 = socket != nullptr && socket->peer.is_loopback() && socket->peer.port / 100 == 60;
    return {printable(describe(process, *call)), call->waits_for_file_lock() ? Obstacle::file_lock
                                                 : semaphore_of(process, *call) != nullptr
                                                     ? Obstacle::semaphore
                                                 : dials_x11 ? Obstacle::display
                                                             : Obstacle::other};
}

bool SleepReader::has_one_object(const proc::SystemCall& call) {
    switch (sleep_of(call)) {
        case Sleep::read:
        case Sleep::write:
        case Sleep::open:
        case Sleep::open_at:
        case Sleep::connect:
        case Sleep::futex: return true;
        case Sleep::poll: return call.arguments[1] == 1;
        default: return call.waits_for_file_lock();
    }
}

Awaited SleepReader::awaited(const Process& process, const proc::SystemCall& call, const LocalRank* rank) {
    if (!process.debuggable) return Awaited::unknown;
    const Sleep sleep = sleep_of(call);
    if (call.waits_for_file_lock() || semaphore_of(process, call) != nullptr || sleep == Sleep::open ||
        sleep == Sleep::open_at)
        return Awaited::outside;
    const auto target_of = [&](uint64_t descriptor) {
        return context_.kernel.link(process.pid, "fd/" + std::to_string(descriptor));
    };
    // The step's own terminal is no device that works for it.
    const auto is_device = [&](uint64_t descriptor) {
        const std::string target = target_of(descriptor);
        return descriptor > 2 && target.starts_with("/dev/") && !has_word("/dev/shm/* /dev/fuse", target);
    };
    // MPI's own sleeps cover many sockets, and are not worth reading.
    const bool is_worth_reading = has_one_object(call) || rank == nullptr || !rank->seen ||
                                  rank->seen->standing.state != RankState::waiting;
    const auto descriptors = is_worth_reading ? descriptors_of(process, call) : std::vector<uint64_t>();
    if (std::ranges::any_of(descriptors, is_device) || (call.descriptor && is_device(*call.descriptor)))
        return Awaited::device;
    if (descriptors.size() != 1 || !has_one_object(call)) return Awaited::unknown;

    const auto inode = context_.kernel.socket_at(process.pid, std::to_string(descriptors.front()));
    if (!inode) {
        const std::string target = target_of(descriptors.front());
        return target.starts_with('/') && !target.starts_with("/dev/") ? Awaited::outside
                                                                       : Awaited::other_descriptor;
    }
    const TcpSocket* socket = network_.socket_of(*inode);
    if (socket == nullptr) return Awaited::local_socket;
    // MPI serves its peers from a loop over many sockets, and blocks on one only to ask its launcher.
    const bool is_foreign =
        !socket->peer.is_unspecified() &&
        (rank == nullptr || (!rank->has_own_pmi && *inode != rank->entry.unwatched_socket &&
                             socket->peer.port != rank->entry.server_port));
    return is_foreign ? Awaited::outside : Awaited::other_descriptor;
}

bool SleepReader::output_is_blocked(const LocalRank& rank) const {
    const Kernel& kernel = context_.kernel;
    const auto& processes = rank.tree.processes();
    const auto shown = rank.shown_thread();
    return std::ranges::any_of(processes, [&](const Process& process) {
        const auto call =
            kernel.system_call(process.pid, &process == shown.first ? shown.second : process.pid);
        if (!call || sleep_of(*call) != Sleep::write) return false;
        // A file's trouble is a file system's, and a pipe within the rank is the rank's own.
        const std::string target = kernel.link(process.pid, "fd/" + std::to_string(call->arguments[0]));
        return has_word("pipe:* /dev/pts/*", target) && (target == kernel.link(rank.entry.pid, "fd/1") ||
                                                         target == kernel.link(rank.entry.pid, "fd/2"));
    });
}

}  // namespace pmix_watch
