#include "observe/process.h"

#include <algorithm>

#include "runtime/mpi/libraries.h"

namespace pmix_watch {
namespace {

constexpr size_t most_processes = 1024;

unsigned next_serial() {
    static unsigned serial = 0;
    return ++serial;
}

}  // namespace

bool Process::refresh(const proc::Reader& proc, uid_t user) {
    const auto now = proc.stat(pid);
    if (!now || now->is_dead() || (image != 0 && now->start_time != stat.start_time)) return false;
    const bool execed = image == 0 || now->stack_start != stat.stack_start || now->name != stat.name;
    const bool remapped = execed || now->mapped_bytes != stat.mapped_bytes || !debuggable;
    stat = *now;
    if (execed) image = next_serial();
    debuggable = proc.is_debuggable_by(pid, user);
    if (debuggable && !remapped) return true;

    proc::Maps fresh = debuggable ? proc.maps(pid) : proc::Maps();
    const bool has_same_layout = fresh.code == maps.code && fresh.devices == maps.devices && !execed;
    maps = std::move(fresh);
    if (has_same_layout) return true;
    layout = next_serial();
    // Until its exec, a task has the PMIx library of the slurmstepd that forked it.
    uses_mpi = stat.name != "slurmstepd" &&
               std::any_of(maps.code.begin(), maps.code.end(),
                           [](const Mapping& mapping) { return role_of(mapping.path) == Role::mpi; });
    return true;
}

bool Process::holds_code_at(uint64_t address) const {
    return std::any_of(maps.code.begin(), maps.code.end(),
                       [=](const Mapping& mapping) { return mapping.holds(address); });
}

void ProcessTree::refresh(const proc::Reader& proc, uid_t user, const std::vector<pid_t>& adopted) {
    std::map<pid_t, Process> known;
    for (Process& process : processes_) known[process.pid] = std::move(process);
    processes_.clear();

    std::vector<pid_t> queue{root_};
    queue.insert(queue.end(), adopted.begin(), adopted.end());
    for (size_t next = 0; next < std::min(queue.size(), most_processes); ++next) {
        Process process = std::exchange(known[queue[next]], {});
        process.pid = queue[next];
        if (!process.refresh(proc, user)) continue;
        const std::vector<pid_t> children = proc.children(process.pid);
        queue.insert(queue.end(), children.begin(), children.end());
        processes_.push_back(std::move(process));
    }
    overflows_ = queue.size() > most_processes ||
                 std::any_of(processes_.begin(), processes_.end(),
                             [](const Process& one) { return one.stat.threads > proc::most_threads; });
}

const Process* ProcessTree::program() const {
    const auto found =
        std::find_if(processes_.begin(), processes_.end(), [](const Process& one) { return one.uses_mpi; });
    return found != processes_.end() ? &*found : nullptr;
}

}  // namespace pmix_watch
