#include "observe/stack_reader.h"

#include <fcntl.h>
#include <fmt/core.h>

#include "base/text.h"

namespace pmix_watch {
namespace {

constexpr Millis patience_with_stacks = 10s;
// A file that hangs or crashes the worker would do so again at once.
constexpr Millis pause_after_failure = 5s;
constexpr size_t most_kinds = 1 << 14;

void make_safe(Position& position, const Process& process) {
    position.call = printable(position.call, 64);
    position.inside = printable(position.inside, 64);
    position.trail.resize(std::min(position.trail.size(), worker::most_frames));
    if (!process.holds_code_at(position.reentry)) position.reentry = 0;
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
    auto reply = context_.worker->call(request, patience_with_stacks, fd);
    if (!reply) failures_[process.image] = context_.kernel.now();
    return reply;
}

void StackReader::forget_worker() {
    generation_ = context_.worker->generation();
    files_.clear();
    layouts_.clear();
}

const worker::FileKind* StackReader::kind_of(const Mapping& mapping) const {
    const auto kind = kinds_.find(mapping.file);
    return kind != kinds_.end() && kind->second.has_entry_points ? &kind->second : nullptr;
}

bool StackReader::add_files(const Process& process, bool only_unknown) {
    const Kernel& kernel = context_.kernel;
    std::erase_if(failures_,
                  [&](const auto& failure) { return kernel.now() - failure.second > pause_after_failure; });
    if (!process.debuggable || failures_.contains(process.image)) return false;
    if (generation_ != context_.worker->generation()) forget_worker();
    if (kinds_.size() > most_kinds) kinds_.clear();

    bool has_namespace = false;
    for (const Mapping& mapping : process.maps.code) {
        if (mapping.file.empty() ||
            (only_unknown ? kinds_.contains(mapping.file) : files_.contains(mapping.file)))
            continue;
        if (!std::exchange(has_namespace, true)) {
            const bool is_other = kernel.link(process.pid, "ns/user") != kernel.link(getpid(), "ns/user");
            const UniqueFd theirs(
                is_other ? open(kernel.path(process.pid, "ns/user").c_str(), O_RDONLY | O_CLOEXEC) : -1);
            if (!ask(process, worker::UseNamespace{}, theirs.get())) return false;
        }
        UniqueFd file = mapped_file(kernel, process.pid, mapping);
        const bool below_root = !file && errno == EPERM;
        if (below_root) file = UniqueFd(open(kernel.path(process.pid, "root").c_str(), O_PATH | O_CLOEXEC));
        if (!file) continue;
        // The descriptor stays bound to the program that ran when it was opened, so check after opening it.
        auto kind = kernel.is_debuggable_by(process.pid, context_.setup.user.uid)
                        ? ask(process, worker::AddFile{mapping, below_root}, file.get())
                        : std::nullopt;
        if (!kind) return false;
        files_.insert(mapping.file);
        kinds_[mapping.file] = std::move(*kind);
    }
    return true;
}

bool StackReader::attach(const Process& process) {
    if (!add_files(process, false)) return false;
    if (layouts_[process.pid] == process.layout) return true;
    const UniqueFd memory(open(context_.kernel.path(process.pid, "mem").c_str(), O_RDONLY | O_CLOEXEC));
    if (!memory || !context_.kernel.is_debuggable_by(process.pid, context_.setup.user.uid) ||
        !ask(process, worker::Attach{process.pid, process.maps.code, process.maps.devices}, memory.get()))
        return false;
    layouts_[process.pid] = process.layout;
    return true;
}

std::vector<Position> StackReader::locate(const Process& process, std::vector<Snapshot> snapshots) {
    const size_t count = snapshots.size();
    std::vector<Position> positions;
    if (count > 0 && attach(process) &&
        context_.kernel.is_debuggable_by(process.pid, context_.setup.user.uid))
        positions = ask(process, worker::Locate{process.pid, std::move(snapshots)}).value_or(positions);
    positions.resize(count);
    for (Position& position : positions) make_safe(position, process);
    return positions;
}

std::vector<Frame> StackReader::describe(const Process& process, const std::vector<uint64_t>& trail) {
    std::vector<Frame> frames;
    if (!trail.empty() && attach(process))
        frames = ask(process, worker::Describe{process.pid, trail}).value_or(frames);
    frames.resize(std::min(frames.size(), worker::most_frames));
    for (Frame& frame : frames)
        for (std::string* text : {&frame.function, &frame.file, &frame.module, &frame.build_id})
            *text = printable(*text, 128);
    return frames;
}

worker::PythonStack StackReader::python_stack(const Process& process, pid_t tid) {
    worker::PythonStack stack;
    if (attach(process)) stack = ask(process, worker::ReadPython{process.pid, tid}).value_or(stack);
    for (std::string* text : {&stack.version, &stack.inside, &stack.exception}) *text = printable(*text, 64);
    stack.frames.resize(std::min(stack.frames.size(), worker::most_frames));
    for (Frame& frame : stack.frames)
        frame = {printable(frame.function, 128), printable(frame.file, 128), frame.line, "python"};
    return stack;
}

std::string StackReader::bytes_at(const Process& process, uint64_t address) {
    return attach(process) ? ask(process, worker::ReadBytes{process.pid, address}).value_or("") : "";
}

std::optional<worker::EntryPoints> StackReader::entry_points(const Process& process) {
    constexpr size_t most_entry_points = 2048;
    auto points = attach(process) ? ask(process, worker::ListEntryPoints{process.pid}) : std::nullopt;
    if (!points) return std::nullopt;
    points->unreadable = printable(points->unreadable);
    points->addresses.resize(std::min(points->addresses.size(), most_entry_points));
    std::erase_if(points->addresses, [&](uint64_t address) { return !process.holds_code_at(address); });
    return points;
}

}  // namespace pmix_watch
