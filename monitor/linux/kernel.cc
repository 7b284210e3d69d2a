#include "linux/kernel.h"

#include <cstring>
#include <thread>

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

std::map<std::string, std::string> Kernel::missing_facilities() {
    std::map<std::string, std::string> missing;
    const auto note = [&](const char* facility) {
        missing[facility] = errno != 0 ? std::strerror(errno) : "it has no effect";
    };
    const pid_t self = 0;

    errno = 0;
    const auto wire = Tripwire::arm(self, reinterpret_cast<uint64_t>(&trip_over_me));
    trip_over_me();
    if (!wire || !wire->fired()) note("hardware breakpoints through perf");

    errno = 0;
    auto sampler = Sampler::start(self, 20us, 1);
    bool sampled = false;
    for (const auto until = process_cpu(0) + 50ms; sampler && !sampled && process_cpu(0) < until;)
        sampled = !sampler->take().empty();
    if (!sampled) note("stack samples through perf");

    if (!can_list_tcp_sockets()) note("TCP socket statistics (sock_diag)");
    for (const char* file : {"children", "schedstat", "syscall", "io"})
        if (const std::string path = std::string("/proc/thread-self/") + file;
            access(path.c_str(), F_OK) != 0)
            note(path.c_str());
    return missing;
}

}  // namespace pmix_watch
