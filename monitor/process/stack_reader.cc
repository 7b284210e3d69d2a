#include "process/stack_reader.h"

#include <fcntl.h>
#include <fmt/core.h>

#include "base/text.h"
#include "runtime/runtimes.h"

namespace pmix_watch {
namespace {

constexpr Millis patience_with_stacks = 10s;
// A file that hangs or crashes the worker would do so again at once.
constexpr Millis pause_after_failure = 5s;
// What the worker holds at once. Each process takes it a descriptor.
constexpr size_t most_files = 3 << 13;
constexpr size_t most_attached_processes = 256;
constexpr size_t most_attached_mappings = 1 << 16;

void make_safe(Position& position, const Process& process) {
    position.call.name = printable(position.call.name, 64);
    position.inside = printable(position.inside, 64);
    position.trail.resize(std::min(position.trail.size(), worker::most_frames));
    if (!process.holds_code_at(position.reentry)) position.reentry = 0;
    if (!process.holds_code_at(position.gpu_return)) position.gpu_return = 0;
    if (runtime_named(position.runtime) == nullptr) position.runtime.clear();
    if (position.place > Place::helper ||
        (position.in_mpi() && !process.holds_code_at(position.return_address)))
        position = {};
}

}  // namespace

UniqueFd mapped_file(const proc::Reader& proc, pid_t pid, const Mapping& mapping) {
    const std::string path = proc.path(pid, fmt::format("map_files/{:x}-{:x}", mapping.start, mapping.end));
    return UniqueFd(open(path.c_str(), O_PATH | O_CLOEXEC));
}

template <class Request>
std::optional<typename Request::Reply> StackReader::ask(const Process& process, const Request& request,
                                                        int fd) {
    auto reply = worker_.call(request, patience_with_stacks, fd);
    if (!reply) failures_[process.image] = kernel_.now();
    return reply;
}

void StackReader::forget_worker() {
    generation_ = worker_.generation();
    files_.clear();
    layouts_.clear();
    mappings_ = 0;
}

const worker::FileKind* StackReader::kind_of(const Mapping& mapping) const {
    const auto kind = kinds_.find(mapping.file);
    return kind != kinds_.end() && kind->second.has_entry_points ? &kind->second : nullptr;
}

const GroupRuntime* StackReader::runtime_of(const Mapping& mapping) const {
    const auto kind = kinds_.find(mapping.file);
    return kind != kinds_.end() ? runtime_named(kind->second.runtime) : nullptr;
}

UniqueFd StackReader::other_user_namespace(const Process& process) const {
    if (kernel_.link(process.pid, "ns/user") == kernel_.link(getpid(), "ns/user")) return {};
    return UniqueFd(open(kernel_.path(process.pid, "ns/user").c_str(), O_RDONLY | O_CLOEXEC));
}

std::pair<worker::AddFile, UniqueFd> StackReader::file_request(const Process& process,
                                                               const Mapping& mapping) const {
    UniqueFd file = mapped_file(kernel_, process.pid, mapping);
    const bool below_root = !file && errno == EPERM;
    if (below_root) file = UniqueFd(open(kernel_.path(process.pid, "root").c_str(), O_PATH | O_CLOEXEC));
    return {worker::AddFile{mapping, below_root}, std::move(file)};
}

bool StackReader::lend_file(Worker& worker, const Process& process, const Mapping& mapping,
                            Millis patience) const {
    auto [request, file] = file_request(process, mapping);
    request.for_lines = true;
    return file && kernel_.is_debuggable_by(process.pid, user_) &&
           worker.call(worker::UseNamespace{}, patience, other_user_namespace(process).get()) &&
           worker.call(request, patience, file.get());
}

bool StackReader::add_files(const Process& process, bool only_unknown) {
    std::erase_if(failures_,
                  [&](const auto& failure) { return kernel_.now() - failure.second > pause_after_failure; });
    if (!process.debuggable || failures_.contains(process.image)) return false;
    if (files_.size() > most_files) worker_.stop();
    if (generation_ != worker_.generation()) forget_worker();
    if (kinds_.size() > most_files) kinds_.clear();

    bool has_namespace = false;
    for (const Mapping& mapping : process.maps.code) {
        if (mapping.file.empty() ||
            (only_unknown ? kinds_.contains(mapping.file) : files_.contains(mapping.file)))
            continue;
        if (!std::exchange(has_namespace, true) &&
            !ask(process, worker::UseNamespace{}, other_user_namespace(process).get()))
            return false;
        const auto [request, file] = file_request(process, mapping);
        if (!file) continue;
        // The descriptor stays bound to the program that ran when it was opened, so check after opening it.
        auto kind =
            kernel_.is_debuggable_by(process.pid, user_) ? ask(process, request, file.get()) : std::nullopt;
        if (!kind) return false;
        files_.insert(mapping.file);
        kinds_[mapping.file] = std::move(*kind);
    }
    return true;
}

bool StackReader::attach(const Process& process) {
    const auto known = layouts_.find(process.pid);
    if (known != layouts_.end() && known->second == process.layout && generation_ == worker_.generation())
        return process.debuggable;
    if (!add_files(process, false)) return false;

    const bool is_full = layouts_.size() >= most_attached_processes || mappings_ > most_attached_mappings;
    const UniqueFd memory(open(kernel_.path(process.pid, "mem").c_str(), O_RDONLY | O_CLOEXEC));
    if (!memory || !kernel_.is_debuggable_by(process.pid, user_) ||
        !ask(process, worker::Attach{process.pid, process.maps.code, process.maps.devices, is_full},
             memory.get()))
        return false;
    if (is_full) layouts_.clear();
    mappings_ = (is_full ? 0 : mappings_) + process.maps.code.size() + process.maps.devices.size();
    layouts_[process.pid] = process.layout;
    return true;
}

std::vector<Position> StackReader::locate(const Process& process, std::vector<Snapshot> snapshots) {
    const size_t count = snapshots.size();
    std::vector<Position> positions;
    if (count > 0 && attach(process) && kernel_.is_debuggable_by(process.pid, user_))
        positions = ask(process, worker::Locate{process.pid, std::move(snapshots)}).value_or(positions);
    positions.resize(count);
    for (Position& position : positions) make_safe(position, process);
    return positions;
}

worker::Describe::Reply StackReader::name_at(const Process& process, const worker::Describe& where) {
    return attach(process) ? ask(process, where).value_or(worker::Describe::Reply())
                           : worker::Describe::Reply();
}

worker::PythonStack StackReader::python_stack(const Process& process, pid_t tid, bool or_main) {
    worker::PythonStack stack;
    if (attach(process)) stack = ask(process, worker::ReadPython{process.pid, tid, or_main}).value_or(stack);
    for (std::string* text :
         {&stack.version, &stack.inside, &stack.exception, &stack.group_call.name, &stack.polls_in.name})
        *text = printable(*text, 64);
    for (std::vector<Frame>* frames : {&stack.frames, &stack.library_frames}) {
        frames->resize(std::min(frames->size(), worker::most_frames));
        for (Frame& frame : *frames)
            frame = {printable(frame.function, 128), printable(frame.file, 128), frame.line, "python"};
    }
    return stack;
}

std::string StackReader::bytes_at(const Process& process, uint64_t address) {
    return attach(process) ? ask(process, worker::ReadBytes{process.pid, address}).value_or("") : "";
}

uint64_t StackReader::address_of_exit(const Process& process) {
    const uint64_t address = attach(process) ? ask(process, worker::FindExit{{process.pid}}).value_or(0) : 0;
    return process.holds_code_at(address) ? address : 0;
}

bool StackReader::rescue_output(const Process& process) {
    constexpr Millis patience_with_a_file = 1s;
    return attach(process) &&
           worker_.call(worker::RescueOutput{{process.pid}}, patience_with_a_file).value_or(false);
}

std::optional<worker::EntryPoints> StackReader::entry_points(const Process& process) {
    constexpr size_t most_entry_points = 2048;
    auto points = attach(process) ? ask(process, worker::ListEntryPoints{{process.pid}}) : std::nullopt;
    if (!points) return std::nullopt;
    points->unreadable = printable(points->unreadable);
    points->addresses.resize(std::min(points->addresses.size(), most_entry_points));
    worker::GroupProbes& group = points->group;
    group.starts_beside_queue.resize(std::min(group.starts_beside_queue.size(), Tripwire::per_thread));
    const auto is_stray = [&](uint64_t address) { return !process.holds_code_at(address); };
    std::erase_if(points->addresses, is_stray);
    group.starts.resize(std::min(group.starts.size(), most_entry_points));
    std::erase_if(group.starts, is_stray);
    std::erase_if(group.starts_beside_queue, is_stray);
    for (uint64_t* address : {&group.operation_fails, &group.operation_is_checked, &group.operation_ends})
        if (is_stray(*address)) *address = 0;
    return points;
}

std::optional<fact::Unfinished> StackReader::oldest_operation(const Process& process,
                                                              std::vector<uint64_t> objects) {
    if (!attach(process)) return std::nullopt;
    auto oldest =
        ask(process, worker::ReadOperations{process.pid, std::move(objects)}).value_or(std::nullopt);
    if (!oldest || !oldest->call.is_of_group()) return std::nullopt;
    oldest->call.name = printable(oldest->call.name, 64);
    return oldest;
}

std::optional<worker::Membership> StackReader::membership(const Process& process) {
    auto membership = attach(process) ? ask(process, worker::ReadMembership{{process.pid}}) : std::nullopt;
    if (membership) membership->rendezvous.address = printable(membership->rendezvous.address);
    return membership;
}

}  // namespace pmix_watch
