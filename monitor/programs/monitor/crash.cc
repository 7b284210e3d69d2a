#include "programs/monitor/crash.h"

#include <sys/prctl.h>
#include <sys/resource.h>
#include <sys/socket.h>
#include <sys/un.h>
#include <syslog.h>
#include <unistd.h>
#include <unwind.h>

#include <charconv>
#include <climits>
#include <csignal>

// The linker's marks for the start of the program and the end of its code.
extern "C" const char __executable_start[], etext[];  // NOLINT(bugprone-reserved-identifier)

namespace pmix_watch {
namespace {

char core_folder[PATH_MAX];

// The heap may be what broke, so nothing here allocates.
struct CrashLine {
    char text[1024];
    size_t size = 0;

    void add(std::string_view words, uint64_t number, int base = 10) {
        size += words.copy(text + size, sizeof text - size);
        size = std::to_chars(text + size, std::end(text), number, base).ptr - text;
    }
};

_Unwind_Reason_Code add_frame(_Unwind_Context* frame, void* to) {
    constexpr size_t longest_address = 32;
    auto& line = *static_cast<CrashLine*>(to);
    if (line.size + longest_address > sizeof line.text) return _URC_END_OF_STACK;
    const uintptr_t address = _Unwind_GetIP(frame), start = reinterpret_cast<uintptr_t>(__executable_start);
    const bool is_own = address >= start && address < reinterpret_cast<uintptr_t>(etext);
    line.add(is_own ? " +0x" : " 0x", is_own ? address - start : address, 16);
    return _URC_NO_REASON;
}

// Not by syslog(), which takes a lock and allocates.
void tell_syslog(int signal) {
    CrashLine line;
    line.add("<", LOG_DAEMON | LOG_ERR);
    line.add(">pmix-watch[", getpid());
    line.add("]: this step is no longer watched: monitor " PMIX_WATCH_VERSION " crashed of signal ", signal);
    line.text[line.size++] = ':';
    _Unwind_Backtrace(add_frame, &line);
    const sockaddr_un log{AF_UNIX, "/dev/log"};
    sendto(socket(AF_UNIX, SOCK_DGRAM, 0), line.text, line.size, MSG_DONTWAIT,
           reinterpret_cast<const sockaddr*>(&log), sizeof log);
}

[[maybe_unused]] void crash(int signal) {
    constexpr unsigned seconds_to_get_there = 10;
    alarm(seconds_to_get_there);
    tell_syslog(signal);
    if (core_folder[0] != '\0' && chdir(core_folder) == 0) {
        constexpr rlimit unlimited{RLIM_INFINITY, RLIM_INFINITY};
        setrlimit(RLIMIT_CORE, &unlimited);
        prctl(PR_SET_DUMPABLE, 1);
    }
    alarm(0);
    raise(signal);
}

}  // namespace

void log_crashes() {
    // A limit of 0 would not stop a core that goes to a program.
    prctl(PR_SET_DUMPABLE, 0);
#ifndef __SANITIZE_ADDRESS__  // whose own report says more
    struct sigaction once {};
    once.sa_handler = crash;
    once.sa_flags = SA_RESETHAND;
    for (const int signal : {SIGSEGV, SIGBUS, SIGILL, SIGFPE, SIGABRT, SIGTRAP, SIGSYS, SIGQUIT})
        sigaction(signal, &once, nullptr);
#endif
}

void name_core_folder(const std::string& folder) {
    folder.copy(core_folder, sizeof core_folder - 1);
}

}  // namespace pmix_watch
