#include "linux/node_kernel.h"

#include <fcntl.h>

#include <cstring>
#include <functional>
#include <thread>

#include "linux/exit_watch.h"

namespace pmix_watch {
namespace {

[[gnu::noinline]] void trip_over_me() {
    asm volatile("");
}

}  // namespace

void Kernel::sleep(Millis time) {
    std::this_thread::sleep_for(time);
}

proc::Nanos Kernel::process_cpu(pid_t pid) const {
    clockid_t clock = 0;
    timespec time{};
    if (clock_getcpuclockid(pid, &clock) != 0 || clock_gettime(clock, &time) != 0) return {};
    return std::chrono::seconds(time.tv_sec) + proc::Nanos(time.tv_nsec);
}

std::vector<fact::Blind> Kernel::missing_facilities(pid_t other) {
    std::vector<fact::Blind> missing;
    const auto need = [&](const std::string& facility, const std::string& loss,
                          const std::function<bool()>& works) {
        errno = 0;
        if (works()) return;
        const int error = errno;
        const bool refused = (error == EPERM || error == EACCES) && !proc::is_in_first_namespace("user");
        missing.push_back({facility, error != 0 ? std::strerror(error) : "it has no effect", loss,
                           refused ? "slurmstepd's user namespace" : ""});
    };
    const auto opens = [](const std::string& file, int flags) {
        return static_cast<bool>(UniqueFd(open(file.c_str(), flags | O_CLOEXEC)));
    };

    need("hardware breakpoints through perf", "", [] {
        const auto wire = Tripwire::arm(0, reinterpret_cast<uint64_t>(&trip_over_me));
        trip_over_me();
        return wire && wire->fired();
    });
    need("stack samples through perf", "", [this] {
        const auto sampler = Sampler::start(0, 20us, 1);
        for (const auto until = process_cpu(0) + 200ms; sampler && process_cpu(0) < until;) {
            for (int round = 0; round < 10'000; ++round) trip_over_me();
            if (!sampler->take().empty()) return true;
        }
        return false;
    });
    need("TCP socket statistics (sock_diag)", "", can_list_tcp_sockets);
    for (const char* file : {"children", "schedstat", "syscall", "io"})
        need(std::string("/proc/thread-self/") + file, "",
             [&] { return opens(std::string("/proc/thread-self/") + file, O_RDONLY); });
    // The other process may have ended meanwhile.
    const size_t before = missing.size();
    need("reading another process's memory", "",
         [&] { return opens(path(other, "mem"), O_RDONLY) || (errno != EACCES && errno != EPERM); });
    if (missing.size() > before && read_file("/proc/sys/kernel/yama/ptrace_scope").starts_with('3'))
        missing.back().cause = "kernel.yama.ptrace_scope=3";

    need("handles on mapped files", "deleted libraries cannot be read, and trace does not work", [&] {
        const auto mapped = list_directory("/proc/self/map_files", 1);
        return !mapped.empty() && opens("/proc/self/map_files/" + mapped.front(), O_PATH);
    });
    need("reports of closed sockets", "a failed connect may go unexplained",
         [] { return ClosedSockets::subscribe().works(); });
    need("reports of a process's exit", "exit statuses under mpirun may be unknown", ExitWatch::is_supported);
    return missing;
}

}  // namespace pmix_watch
