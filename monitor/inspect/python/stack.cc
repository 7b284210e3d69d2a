#include "inspect/python/stack.h"

#include <algorithm>

#include "base/text.h"
#include "runtime/python/origin.h"
#include "runtime/runtimes.h"

namespace pmix_watch::python {
namespace {

using Calls = std::vector<Call>;
using Kind = Origin::Kind;

// These end loops and generators, and say nothing of a fault.
constexpr std::string_view flow_exceptions = "StopIteration StopAsyncIteration GeneratorExit";

// Tells the user's code from libraries. Loose files are the user's, and so is whatever runs as the program.
class OwnCode {
public:
    explicit OwnCode(const Calls& main) {
        for (auto call = main.rbegin(); call != main.rend(); ++call) {
            const std::string& path = call->code->path;
            const Origin origin = origin_of(path);
            if (origin.kind == Kind::support) continue;
            // An installed program is started by a script in bin that has no function of its own.
            if (call == main.rbegin() && path.ends_with("/bin/" + std::string(base_name(path))) &&
                !path.ends_with(".py")) {
                starter_ = call->code;
                continue;
            }
            if (origin.kind == Kind::generated) command_ = path;
            package_ = origin.package;
            break;
        }
    }

    bool operator()(const Code* code) const {
        const Origin origin = origin_of(code->path);
        if (origin.kind == Kind::package) return origin.package == package_;
        return origin.kind == Kind::loose ? code != starter_ || package_.empty() : code->path == command_;
    }
    bool operator()(const Call& call) const { return (*this)(call.code); }

    std::string_view package() const { return package_; }

private:
    const Code* starter_ = nullptr;
    std::string_view package_;
    std::string_view command_;  // <string> under -c, or <stdin>
};

// Such as queue.get. A package's __init__.py goes by its folder.
std::string qualified_name(const Code& code) {
    std::string_view path = code.path;
    if (path.ends_with("/__init__.py")) path = path.substr(0, path.rfind('/'));
    if (path.starts_with("<frozen ")) path = path.substr(8, path.size() - 9);
    const std::string_view file = base_name(path);
    return std::string(file.substr(0, file.find('.'))) + '.' + code.name;
}

// What a library raises and catches by itself has never passed through the user's code.
std::string own_exception(Runtime& runtime, const ThreadState& thread, const OwnCode& own) {
    for (const Raised& raised : runtime.handled(thread))
        if (!has_word(flow_exceptions, raised.type) && std::ranges::any_of(raised.traceback, own))
            return raised.type;
    return "";
}

// The exception that ended the script, while Python waits for threads or runs exit handlers. Shells and test
// runners set sys.last_value too, and go on.
std::string uncaught_exception(Runtime& runtime, const ThreadState& main, const Calls& calls) {
    const auto is_script = [](const Code* code) {
        return has_word("<module> _run_module_as_main", code->name);
    };
    if (!calls.empty() && is_script(calls.back().code)) return "";
    const auto last = runtime.last_printed(main);
    return last && !last->traceback.empty() && is_script(last->traceback.front()) ? last->type : "";
}

const GroupRuntime::ScriptFrame* row_for(const Code& code) {
    for (const GroupRuntime& runtime : group_runtimes())
        for (const GroupRuntime::ScriptFrame& row : runtime.frames)
            if (code.path.ends_with(row.file) && has_word(row.functions, code.name)) return &row;
    return nullptr;
}

// A forked loader's stack goes on into its parent's.
void cut_at_fork(Calls& calls) {
    const auto loader = std::ranges::find_if(calls, [](const Call& call) {
        const GroupRuntime::ScriptFrame* row = row_for(*call.code);
        return row != nullptr && row->means == GroupRuntime::Means::is_loader;
    });
    if (loader != calls.end()) calls.erase(loader + 1, calls.end());
}

bool is_of_framework(const Call& call) {
    const Origin origin = origin_of(call.code->path);
    return origin.kind == Kind::package &&
           std::ranges::none_of(group_runtimes(), [&](const GroupRuntime& runtime) {
               return has_word(runtime.packages, origin.package);
           });
}

// `own` is the user's innermost call.
void note_group(const Calls& calls, Calls::const_iterator own, worker::PythonStack& stack) {
    using Means = GroupRuntime::Means;
    bool fetches = false;
    for (auto call = calls.begin(); call != calls.end(); ++call) {
        const GroupRuntime::ScriptFrame* row = row_for(*call->code);
        fetches |= call == own || (row != nullptr && row->means == Means::fetches_batch);
        if (row != nullptr && row->means == Means::is_loader) {
            stack.fetches_batch = fetches;
            return;
        }
        if (row != nullptr && row->means == Means::polls_in_call) stack.polls_in = call_named(row->call);
        if (row == nullptr || call >= own) continue;
        stack.awaits_batch |= row->means == Means::awaits_batch;
        const auto made = call_named(row->call.empty() ? std::string_view(call->code->name) : row->call);
        if (row->means == Means::call && made.is_of_group()) stack.group_call = made;
    }
}

}  // namespace

worker::PythonStack stack_of(Runtime& runtime, const ThreadMarks& shown, const ThreadMarks& main,
                             size_t most_frames, bool or_main) {
    const auto main_thread = runtime.find(main);
    auto thread = runtime.find(shown);
    const Calls main_calls = main_thread ? runtime.calls(*main_thread) : Calls();
    const bool is_main = thread && main_thread && thread->address == main_thread->address;
    Calls calls = is_main ? main_calls : thread ? runtime.calls(*thread) : Calls();
    const OwnCode own(main_calls);
    if (or_main && !calls.empty() && std::ranges::none_of(calls, own) &&
        std::ranges::any_of(main_calls, own)) {
        thread = main_thread;
        calls = main_calls;
    }

    worker::PythonStack stack{.own_package = std::string(own.package())};
    const auto frame_of = [&](const Call& one) {
        return Frame{one.code->name, std::string(base_name(one.code->path)), runtime.line_of(one)};
    };
    cut_at_fork(calls);
    stack.has_loose_file = std::ranges::any_of(
        calls, [](const Call& one) { return origin_of(one.code->path).kind == Kind::loose; });
    auto call = std::ranges::find_if(calls, own);
    note_group(calls, call, stack);
    if (call == calls.end())
        call = std::ranges::find_if(calls, [](const Call& one) { return row_for(*one.code) == nullptr; });
    if (call == calls.end()) call = calls.begin();
    if (call != calls.begin()) stack.inside = qualified_name(*std::prev(call)->code);
    for (auto inner = calls.begin(); inner != call && stack.library_frames.size() < most_frames; ++inner)
        if (is_of_framework(*inner)) stack.library_frames.push_back(frame_of(*inner));
    for (; call != calls.end() && stack.frames.size() < most_frames; ++call)
        stack.frames.push_back(frame_of(*call));
    if (runtime.failed()) return {.trouble = worker::PythonStack::Trouble::garbled};

    // The frames stand, whatever becomes of this.
    std::string exception = thread ? own_exception(runtime, *thread, own) : "";
    if (exception.empty() && main_thread) exception = uncaught_exception(runtime, *main_thread, main_calls);
    if (!runtime.failed()) stack.exception = std::move(exception);
    return stack;
}

}  // namespace pmix_watch::python
