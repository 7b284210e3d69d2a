#include "process/python_frames.h"

#include <algorithm>

#include "base/text.h"
#include "runtime/python/origin.h"

namespace pmix_watch {
namespace {

python::Origin origin_of_module(const Frame& frame, const std::vector<Mapping>& code) {
    for (const Mapping& mapping : code)
        if (base_name(mapping.path) == frame.module) return python::origin_of(mapping.path);
    return {};
}

std::optional<fact::Blind> lack_of(const worker::PythonStack& stack, RankState state) {
    using Trouble = worker::PythonStack::Trouble;
    const bool is_unknown = stack.trouble == Trouble::unknown_version;
    // The frames of a rank that runs may just have changed too fast.
    const bool lies_still = state != RankState::busy && state != RankState::polling;
    if (!is_unknown && (stack.trouble != Trouble::garbled || !lies_still)) return std::nullopt;
    const std::string python = "Python " + (stack.version.empty() ? "before 3.8" : stack.version);
    return fact::Blind{
        "reading its frames",
        printable(stack.interpreter) + (is_unknown ? " is not a known version" : " makes no sense"),
        "stacks show compiled code only", "the unknown layout of " + python};
}

}  // namespace

std::vector<Frame> mixed_stack(const std::vector<Frame>& native, const worker::PythonStack& python,
                               const std::vector<Mapping>& code) {
    using Kind = python::Origin::Kind;
    const auto interprets = [&](const Frame& frame) { return frame.module == base_name(python.interpreter); };
    std::vector<Frame> stack;
    // Compiled code with source lines is the user's, unless it is a library's or a library has called it.
    for (auto frame = native.begin(); python.inside.empty() && frame != native.end() && !interprets(*frame);
         ++frame) {
        const python::Origin origin = origin_of_module(*frame, code);
        if (origin.kind == Kind::package && origin.package != python.own_package)
            stack.clear();
        else if (origin.kind != Kind::support && !frame->file.empty())
            stack.push_back(*frame);
    }
    stack.insert(stack.end(), python.frames.begin(), python.frames.end());

    // A program that embeds Python comes last, if the native stack reaches that far.
    const auto outermost = std::find_if(native.rbegin(), native.rend(), interprets);
    if (outermost != native.rend() && native.back().function == "main")
        stack.insert(stack.end(), outermost.base(), native.end());
    stack.resize(std::min(stack.size(), worker::most_frames));
    return stack;
}

std::optional<fact::Blind> add_python_frames(StackReader& reader, const LocalRank& rank,
                                             Condition& condition) {
    const auto [process, tid] = rank.shown_thread();
    if (process == nullptr) return std::nullopt;

    const worker::PythonStack python = reader.python_stack(*process, tid);
    condition.exception = python.exception;
    if (!python.frames.empty()) condition.stack = mixed_stack(condition.stack, python, process->maps.code);
    condition.library_stack = python.library_frames;
    if (condition.call.empty() && !python.inside.empty()) condition.inside = python.inside;
    return lack_of(python, condition.state);
}

}  // namespace pmix_watch
