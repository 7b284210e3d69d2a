#include "observe/python_watch.h"

#include "base/text.h"

namespace pmix_watch {
namespace {

// Together these stay within the time that a node has to answer a survey.
constexpr Millis time_to_start_more = 300ms;
constexpr Millis patience_with_py_spy = worker::ReadPython::time_allowed + 300ms;

bool is_interpreter(std::string_view module) {
    return has_word("python python2* python3* libpython* platform-python*", base_name(module));
}

bool runs_python(const LocalRank& rank, pid_t pid) {
    for (const Process& process : rank.tree.processes())
        if (process.pid == pid && process.debuggable)
            return std::any_of(process.maps.code.begin(), process.maps.code.end(),
                               [](const Mapping& mapping) { return is_interpreter(mapping.path); });
    return false;
}

// Compiled code with source lines that the script has called is the user's own, and stays.
std::vector<Frame> own_compiled_frames(std::vector<Frame> native) {
    native.erase(std::find_if(native.begin(), native.end(),
                              [](const Frame& frame) { return is_interpreter(frame.module); }),
                 native.end());
    std::erase_if(native,
                  [](const Frame& frame) { return frame.file.empty() || frame.module.starts_with("MPI."); });
    return native;
}

}  // namespace

const PythonWatch::Known* PythonWatch::known_of(const LocalRank& rank) const {
    const auto known = known_.find(rank.entry.pid);
    const bool holds = known != known_.end() && rank.watch &&
                       known->second.thread == rank.watch->shown_thread().second &&
                       known->second.state_since == rank.watch->standing().since;
    return holds ? &known->second : nullptr;
}

bool PythonWatch::needs_reading(const LocalRank& rank) const {
    if (!rank.watch || !runs_python(rank, rank.watch->shown_thread().first)) return false;
    const Known* known = known_of(rank);
    // Only a rank that waits is proven to be where it was.
    const bool lasts = known != nullptr && !known->stack.frames.empty() &&
                       rank.watch->condition().state == RankState::waiting;
    return known == nullptr || (!lasts && context_.kernel.now() - known->read_at > context_.pace.window);
}

void PythonWatch::read(const LocalRank& rank) {
    if (!rank.watch) return;
    const auto [pid, tid] = rank.watch->shown_thread();
    const worker::ReadPython request{pid, tid, value_of(context_.kernel.environment(pid, "PATH"), "PATH")};
    worker::PythonStack stack =
        context_.worker->call(request, patience_with_py_spy).value_or(worker::PythonStack());
    stack.inside = printable(stack.inside, 64);
    stack.frames.resize(std::min(stack.frames.size(), worker::most_frames));
    for (Frame& frame : stack.frames)
        frame = {printable(frame.function, 128), printable(frame.file, 128), frame.line, "python"};
    known_[rank.entry.pid] = {tid, rank.watch->standing().since, context_.kernel.now(), std::move(stack)};
}

void PythonWatch::read_some(const LocalRanks& ranks) {
    std::multimap<std::pair<bool, bool>, const LocalRank*> queue;
    for (const auto& [pid, rank] : ranks)
        if (rank.watch && needs_reading(rank))
            queue.emplace(std::pair(known_of(rank) != nullptr, !rank.watch->condition().call.empty()), &rank);
    const Instant deadline = context_.kernel.now() + time_to_start_more;
    for (const auto& [order, rank] : queue)
        if (context_.kernel.now() < deadline) read(*rank);
}

void PythonWatch::refine(const LocalRank& rank, Condition& condition) const {
    const Known* known = known_of(rank);
    if (known == nullptr || known->stack.frames.empty()) return;
    condition.stack = own_compiled_frames(std::move(condition.stack));
    if (condition.stack.empty() && condition.call.empty() && !known->stack.inside.empty())
        condition.inside = known->stack.inside;
    condition.stack.insert(condition.stack.end(), known->stack.frames.begin(), known->stack.frames.end());
    condition.stack.resize(std::min(condition.stack.size(), worker::most_frames));
}

}  // namespace pmix_watch
