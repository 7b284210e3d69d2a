// Reads /proc. A process may vanish at any moment, so every answer may be empty.
// Some of these block while the process is stuck in a file system: never call one on the loop.
#pragma once

#include <sys/types.h>

#include <chrono>
#include <optional>
#include <set>
#include <string>
#include <vector>

#include "base/files.h"
#include "base/variables.h"
#include "model/position.h"

namespace pmix_watch::proc {

inline constexpr size_t most_threads = 4096;  // of a process

using Nanos = std::chrono::nanoseconds;

struct Stat {
    std::string name;
    char state = '?';
    pid_t parent = 0;
    pid_t session = 0;
    uint64_t threads = 0;
    uint64_t start_time = 0;   // with the pid, tells processes apart
    uint64_t stack_start = 0;  // changes at exec
    uint64_t mapped_bytes = 0;
    uint64_t page_faults = 0;
    bool has_reaped = false;  // it has waited for a child
    Nanos reaped_cpu{};
    int wait_status = 0;  // of a zombie

    bool is_dead() const { return state == 'X' || (state == 'Z' && threads <= 1); }
};
std::optional<Stat> parse_stat(std::string_view text);
std::optional<Stat> stat(pid_t pid);

struct ThreadStatus {
    char state = '?';
    bool traced = false;
    bool dumping_core = false;
    uint64_t voluntary_switches = 0;
};
std::optional<ThreadStatus> thread_status(pid_t pid, pid_t tid);
Nanos thread_cpu(pid_t pid, pid_t tid);
Nanos process_cpu(pid_t pid);
bool waits_on_file_system(pid_t pid, pid_t tid);

struct SystemCall {
    bool waits_for_sibling = false;  // on a futex without a timeout, which only another thread ends
    uint64_t sp = 0;
    uint64_t pc = 0;
};
std::optional<SystemCall> parse_system_call(std::string_view text);
std::optional<SystemCall> system_call(pid_t pid, pid_t tid);  // nothing while the thread runs

struct Maps {
    std::vector<Mapping> code;
    std::vector<Mapping> devices;
};
Maps parse_maps(std::string_view text);
Maps maps(pid_t pid);

std::vector<pid_t> threads(pid_t pid);
std::vector<pid_t> children(pid_t pid);
std::string link(pid_t pid, std::string_view name);  // "exe", "cwd", "ns/mnt"
std::string command(pid_t pid);
Variables environment(pid_t pid, std::string_view patterns);
uint64_t io_bytes(pid_t pid);

struct Descriptors {
    size_t count = 0;
    std::set<uint64_t> sockets;  // inodes
};
Descriptors descriptors(pid_t pid);
std::optional<uint64_t> descriptor_limit(pid_t pid);

std::string cgroups(pid_t pid);
bool is_frozen(pid_t pid);

// Whether the user could debug the process: every id is theirs and it has gained no privilege.
bool is_debuggable_by(pid_t pid, uid_t uid);
// What the process takes `uid` for, inside its user namespace.
std::optional<uid_t> uid_inside(pid_t pid, uid_t uid);

}  // namespace pmix_watch::proc
