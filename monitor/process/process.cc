#include "process/process.h"

#include <algorithm>

#include "runtime/mpi/libraries.h"

namespace pmix_watch {
namespace {

constexpr size_t most_processes = 1024;
constexpr unsigned most_looks_between_maps = 16;

// Roughly, with what is kept for each of its threads.
size_t bytes_for(const Process& process) {
    constexpr size_t for_a_thread = 1024;
    const proc::Maps& maps = process.maps;
    size_t bytes = sizeof process + process.open_files.capacity() * sizeof(uint64_t) +
                   (process.is_examined() ? process.stat.threads * for_a_thread : 0);
    for (const auto* list :
         {&maps.code, &maps.generated, &maps.devices, &maps.buffers, &maps.semaphores, &maps.data}) {
        bytes += list->capacity() * sizeof(Mapping);
        for (const Mapping& mapping : *list) bytes += mapping.path.capacity();
    }
    return bytes;
}

unsigned next_serial() {
    static unsigned serial = 0;
    return ++serial;
}

}  // namespace

bool Process::refresh(const proc::Reader& proc, const Identity& user) {
    const auto now = proc.stat(pid);
    if (!now || now->is_dead() || (image != 0 && now->start_time != stat.start_time)) return false;
    const bool execed = image == 0 || now->stack_start != stat.stack_start || now->name != stat.name;
    const bool remapped = execed || now->mapped_bytes != stat.mapped_bytes || maps.code.empty() ||
                          (now->page_faults != maps_read.page_faults && ++maps_read.looks >= maps_read.pause);
    stat = *now;
    if (execed) image = next_serial();
    debuggable = proc.is_debuggable_by(pid, user);
    is_closed = !debuggable && !proc.is_leaving(pid);
    if (debuggable && !remapped) return true;

    proc::Maps fresh = debuggable ? proc.maps(pid, user) : proc::Maps();
    const bool has_same_layout = fresh.code == maps.code && fresh.devices == maps.devices && !execed;
    const bool is_unchanged = has_same_layout && fresh.data == maps.data;
    maps = std::move(fresh);
    maps_read = {stat.page_faults, 0,
                 is_unchanged ? std::min(2 * maps_read.pause, most_looks_between_maps) : 1};
    if (has_same_layout) return true;
    layout = next_serial();
    runtime = nullptr;
    // Until its exec, a task has the PMIx library of the slurmstepd that forked it.
    uses_mpi = stat.name != "slurmstepd" && std::ranges::any_of(maps.code, [](const Mapping& mapping) {
                   return role_of(mapping.path) == Role::mpi;
               });
    return true;
}

bool Process::holds_code_at(uint64_t address) const {
    return code_at(address) != nullptr || std::ranges::any_of(maps.generated, [=](const Mapping& mapping) {
               return mapping.holds(address);
           });
}

const Mapping* Process::code_at(uint64_t address) const {
    const auto found = std::partition_point(maps.code.begin(), maps.code.end(),
                                            [=](const Mapping& mapping) { return mapping.end <= address; });
    return found != maps.code.end() && found->holds(address) ? &*found : nullptr;
}

void ProcessTree::refresh(const proc::Reader& proc, const Identity& user, const std::vector<pid_t>& adopted,
                          const std::vector<pid_t>& ranks) {
    std::map<pid_t, Process> known;
    for (Process& process : processes_) known[process.pid] = std::move(process);
    processes_.clear();

    const size_t most_bytes = memory_.most();
    size_t bytes = 0;
    overflows_ = false;
    std::vector<pid_t> queue{root_};
    queue.insert(queue.end(), adopted.begin(), adopted.end());
    for (size_t next = 0; next < std::min(queue.size(), most_processes); ++next) {
        Process process = std::exchange(known[queue[next]], {});
        process.pid = queue[next];
        if (!process.refresh(proc, user)) continue;
        overflows_ = bytes + bytes_for(process) > most_bytes || process.stat.threads > proc::most_threads;
        if (overflows_) break;
        bytes += bytes_for(process);
        for (const pid_t child : proc.children(process.pid))
            if (std::ranges::count(ranks, child) == 0) queue.push_back(child);
        processes_.push_back(std::move(process));
    }
    memory_.hold(bytes);
    overflows_ = overflows_ || queue.size() > most_processes ||
                 std::ranges::any_of(processes_, [](const Process& one) { return one.maps.is_cut; });
}

void ProcessTree::forget() {
    processes_ = std::vector<Process>();
    memory_.hold(0);
}

const Process* ProcessTree::trainer() const {
    const auto found =
        std::ranges::find_if(processes_, [](const Process& one) { return one.runtime != nullptr; });
    return found != processes_.end() ? &*found : nullptr;
}

const Process* ProcessTree::program() const {
    const auto found = std::ranges::find_if(processes_, [](const Process& one) { return one.uses_mpi; });
    return found != processes_.end() ? &*found : nullptr;
}

}  // namespace pmix_watch
