// Reads /proc. A process may vanish at any moment, so every answer may be empty.
// Some of these block while the process is stuck in a file system: never call one on the loop.
#pragma once

#include <sys/types.h>

#include <array>
#include <chrono>
#include <optional>
#include <set>
#include <string>
#include <vector>

#include "base/files.h"
#include "base/identity.h"
#include "base/variables.h"
#include "model/position.h"

namespace pmix_watch::proc {

inline constexpr size_t most_threads = 1 << 14;  // of a process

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
    uint64_t reaped_faults = 0;  // of the children that it has waited for
    Nanos reaped_cpu{};
    bool is_in_exec = false;  // it shows its new program, but not yet its arguments and environment
    bool is_exiting = false;
    int wait_status = 0;  // set soon after that

    bool is_dead() const { return state == 'X' || (state == 'Z' && threads <= 1); }
    // From Linux 5.16 on, a fatal signal shows before the process has had the processor to die of it.
    bool is_doomed() const { return wait_status != 0 && state != 'T' && state != 't'; }
};
std::optional<Stat> parse_stat(std::string_view text);

struct SignalSet {
    uint64_t bits = 0;
    bool has(int signal) const { return signal > 0 && signal <= 64 && (bits >> (signal - 1) & 1) != 0; }
};

struct ThreadStatus {
    char state = '?';
    bool traced = false;
    bool dumping_core = false;
    uint64_t voluntary_switches = 0;
    std::string name;
    uint64_t involuntary_switches = 0;
    SignalSet caught, ignored, blocked, pending;

    // Lustre waits in state I, which differs from D only in the load average.
    bool is_uninterruptible() const { return state == 'D' || state == 'I'; }
};

struct SystemCall {
    bool waits_for_sibling = false;  // on a futex without a timeout, which only another thread ends
    uint64_t sp = 0;
    uint64_t pc = 0;
    std::optional<uint64_t> descriptor;  // that it works on
    long number = -1;                    // if it is in none
    std::array<uint64_t, 6> arguments{};

    bool waits_for_file_lock() const;
};
std::optional<SystemCall> parse_system_call(std::string_view text);

struct Maps {
    std::vector<Mapping> code;
    std::vector<Mapping> generated;  // code that has no file
    std::vector<Mapping> devices;
    std::vector<Mapping> buffers;     // large and private
    std::vector<Mapping> semaphores;  // named ones
    std::vector<Mapping> data;        // of files that hold no code; only the first few hundred
    bool has_shared_memory = false;   // that it can write to
    bool is_cut = false;              // some code or device is missing
};
Maps parse_maps(std::string_view text);

// In bytes, with those of the children that it has waited for.
struct Io {
    uint64_t read = 0, written = 0;     // by its calls, but for send and recv
    uint64_t fetched = 0, dirtied = 0;  // for storage, which is all that shows of a mapped file
};

struct OpenFile {
    std::string path;
    uint64_t position = 0;
    bool is_written = false;
    bool appends = false;
};

struct Descriptors {
    size_t count = 0;
    std::set<uint64_t> sockets;  // inodes
    std::set<std::string> devices;
    std::vector<uint64_t> files;  // the descriptors of the first few hundred
};

// Whether this process is in the node's own "pid" or "user" namespace, and not in a container's.
bool is_in_first_namespace(std::string_view kind);

class Reader {
public:
    // A test puts a tree of its own below `root`.
    explicit Reader(std::string root = "") : root_(std::move(root)) {}

    std::string path(std::string_view absolute) const { return root_ + std::string(absolute); }
    std::string path(pid_t pid, std::string_view name) const;

    std::optional<Stat> stat(pid_t pid) const;
    std::optional<ThreadStatus> thread_status(pid_t pid, pid_t tid) const;
    Nanos thread_cpu(pid_t pid, pid_t tid) const;
    Nanos time_starved(pid_t pid) const;  // ready to run, and not running
    bool waits_on_file_system(pid_t pid, pid_t tid) const;
    std::optional<SystemCall> system_call(pid_t pid, pid_t tid) const;  // nothing while the thread runs
    std::vector<pid_t> threads(pid_t pid) const;
    std::string thread_name(pid_t pid, pid_t tid) const;
    std::vector<pid_t> children(pid_t pid) const;
    std::string link(pid_t pid, std::string_view name) const;  // "exe", "cwd", "ns/mnt"
    Io io(pid_t pid) const;
    uint64_t mapped_file_bytes(pid_t pid) const;  // that it has touched
    std::optional<OpenFile> open_file(pid_t pid, uint64_t descriptor) const;
    uint64_t inode_at(pid_t pid, uint64_t descriptor) const;  // as cached, so no file server is asked
    bool has_posix_timer(pid_t pid) const { return !read_file(path(pid, "timers"), 1).empty(); }
    Descriptors descriptors(pid_t pid) const;
    std::optional<uint64_t> descriptor_limit(pid_t pid) const;
    std::optional<uint64_t> socket_at(pid_t pid, std::string_view descriptor) const;  // its inode
    std::string mount_of(pid_t pid, uint64_t descriptor) const;
    std::optional<pid_t> holder_of_awaited_lock(pid_t pid) const;
    bool is_frozen(pid_t pid) const;
    // Whether the user could debug the process: every id is theirs and it has gained no privilege.
    bool is_debuggable_by(pid_t pid, const Identity& user) const;
    // Whether it is gone or on its way out. The kernel then hands its files to root too.
    bool is_leaving(pid_t pid) const;
    // These are empty unless the user could debug the program that they come from.
    Maps maps(pid_t pid, const Identity& user) const;
    std::string command(pid_t pid, const Identity& user) const;
    Variables environment(pid_t pid, const Identity& user, std::string_view patterns) const;
    // What the process takes `uid` for, inside its user namespace.
    std::optional<uid_t> uid_inside(pid_t pid, uid_t uid) const;

private:
    std::string read_for(const Identity& user, pid_t pid, std::string_view name, size_t limit) const;
    std::string read_thread_file(pid_t pid, pid_t tid, std::string_view name) const;

    std::string cgroup_mount(std::string_view controller) const;

    std::string root_;
};

}  // namespace pmix_watch::proc
