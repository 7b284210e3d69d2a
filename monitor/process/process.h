#pragma once

#include <map>
#include <string>

#include "linux/proc.h"
#include "process/allowance.h"
#include "runtime/table.h"

namespace pmix_watch {

// What a thread sleeps on, as far as that matters to the rule.
enum class Awaited : uint8_t {
    unknown,  // a timer, a futex or several descriptors
    device,
    outside,       // a file lock, a named semaphore, a FIFO or a socket that is not the launch's own
    local_socket,  // as the one to a PMI server
    other_descriptor,
};

// One process of a rank, as it was last read.
struct Process {
    pid_t pid = 0;
    proc::Stat stat;
    bool is_closed = false;   // it is not debuggable, and not merely because it exits
    bool debuggable = false;  // if not, nothing below is known
    proc::Maps maps;
    std::vector<uint64_t> open_files;  // descriptors
    bool uses_mpi = false;             // it maps an MPI, PMI or PMIx library; at first that is told by name
    const GroupRuntime* runtime = nullptr;  // that it maps, if it could be in a group
    unsigned image = 0;                     // differs after each exec, and from every other process's
    unsigned layout = 0;                    // likewise, whenever its code mappings change

    // Libraries can come and go and leave its size as it was. None is loaded without a page fault.
    struct MapsRead {
        uint64_t page_faults = 0;
        unsigned looks = 0;  // since the first fault after that
        unsigned pause = 1;  // in looks; it grows while nothing changes
    } maps_read;

    // False once it is gone, or its pid is another's.
    bool refresh(const proc::Reader& proc, const Identity& user);
    bool is_examined() const { return uses_mpi || runtime != nullptr; }
    bool holds_code_at(uint64_t address) const;  // generated code too
    const Mapping* code_at(uint64_t address) const;
};

// A rank's task and all its descendants, parents first.
class ProcessTree {
public:
    explicit ProcessTree(pid_t root) : root_(root) {}

    // `adopted` are descendants whose parents have exited. It stops at any of `ranks`.
    void refresh(const proc::Reader& proc, const Identity& user, const std::vector<pid_t>& adopted = {},
                 const std::vector<pid_t>& ranks = {});
    void forget();

    const std::vector<Process>& processes() const { return processes_; }
    std::vector<Process>& processes() { return processes_; }
    bool overflows() const { return overflows_; }

    // The topmost process that uses MPI.
    const Process* program() const;
    const Process* trainer() const;  // likewise for a GroupRuntime

private:
    pid_t root_;
    std::vector<Process> processes_;
    bool overflows_ = false;
    Lease memory_{Lease::for_a_rank};
};

}  // namespace pmix_watch
