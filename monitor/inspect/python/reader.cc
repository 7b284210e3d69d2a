#include "inspect/python/reader.h"

#include <fmt/core.h>
#include <sys/syscall.h>

#include <fstream>

#include "base/text.h"
#include "inspect/python/stack.h"

namespace pmix_watch::python {
namespace {

using worker::PythonStack;
using Symbols = worker::ElfFile::Addresses;

// Nothing stops a thread, so one that runs can change its frames under a reading.
constexpr int most_readings = 8;

// Py_Version came with 3.11. Each version before it is told by a function that it added.
uint64_t version_of(const worker::AddressSpace& space, uint64_t bias, const Symbols& symbols) {
    if (const auto constant = symbols.find("Py_Version"); constant != symbols.end())
        return space.read_word(bias + constant->second).value_or(0);
    if (symbols.contains("PyIter_Send")) return 0x030a0000;
    if (symbols.contains("Py_GenericAlias")) return 0x03090000;
    return symbols.contains("PyCode_NewWithPosOnlyArgs") ? 0x03080000 : 0;
}

ThreadMarks marks_of(pid_t pid, pid_t tid) {
    ThreadMarks marks;
    size_t size = 0;
    if (syscall(SYS_get_robust_list, tid, &marks.robust_list, &size) == 0 && marks.robust_list != 0)
        return marks;
    // A container may number its threads anew, and the innermost number comes last.
    std::ifstream status(fmt::format("/proc/{}/task/{}/status", pid, tid));
    for (std::string line; std::getline(status, line);)
        if (line.starts_with("NSpid:")) marks.tid = parse_number<pid_t>(words(line).back()).value_or(0);
    return marks;
}

PythonStack read_runtime(const worker::AddressSpace& space, uint64_t address, uint64_t version,
                         const worker::ReadPython& request) {
    const auto layout = layout_of(version, space.read(address, runtime_table_size));
    if (!layout) return {.trouble = PythonStack::Trouble::unknown_version};
    const ThreadMarks shown = marks_of(request.pid, request.tid), main = marks_of(request.pid, request.pid);
    PythonStack stack;
    for (int reading = 0; reading < most_readings; ++reading) {
        Runtime runtime([&](uint64_t from, size_t size) { return space.read(from, size); }, *layout, address);
        stack = stack_of(runtime, shown, main, worker::most_frames, request.or_main);
        if (stack.trouble == PythonStack::Trouble::none) break;
    }
    return stack;
}

}  // namespace

const Symbols& Reader::symbols_of(worker::ElfFile& file) {
    const auto [known, is_new] = symbols_.try_emplace(&file);
    // A program that has the interpreter linked in need not export it.
    if (is_new && (file.traits().interprets || file.traits().is_program))
        known->second = file.addresses_of({"_PyRuntime", "Py_GetVersion", "Py_Version", "PyIter_Send",
                                           "Py_GenericAlias", "PyCode_NewWithPosOnlyArgs"});
    return known->second;
}

// An extension may load libpython beside an interpreter that is linked in. That copy then lies unused.
PythonStack Reader::read(const worker::AddressSpace& space, const worker::ReadPython& request) {
    PythonStack best;
    for (const worker::Module& module : space.modules()) {
        const Symbols& symbols = symbols_of(*module.file);
        if (!symbols.contains("Py_GetVersion")) continue;
        const uint64_t version = version_of(space, module.bias(), symbols);
        const auto runtime = symbols.find("_PyRuntime");
        PythonStack stack = runtime != symbols.end()
                                ? read_runtime(space, module.bias() + runtime->second, version, request)
                                : PythonStack{.trouble = PythonStack::Trouble::unknown_version};
        // Nothing can be read of a process that has exited meanwhile.
        if (stack.trouble != PythonStack::Trouble::none && !space.read_word(module.mapping.start)) return {};
        stack.interpreter = module.mapping.path;
        if (version != 0)
            stack.version = fmt::format("{}.{}", (version >> 24) & 0xff, (version >> 16) & 0xff);
        if (!stack.frames.empty()) return stack;
        if (best.trouble == PythonStack::Trouble::none && best.exception.empty()) best = std::move(stack);
    }
    return best;
}

std::vector<worker::Unflushed> Reader::unflushed(const worker::AddressSpace& space) {
    for (const worker::Module& module : space.modules()) {
        const Symbols& symbols = symbols_of(*module.file);
        if (!symbols.contains("_PyRuntime")) continue;
        const uint64_t address = module.bias() + symbols.at("_PyRuntime");
        const auto layout =
            layout_of(version_of(space, module.bias(), symbols), space.read(address, runtime_table_size));
        if (!layout) continue;
        Runtime runtime([&](uint64_t from, size_t size) { return space.read(from, size); }, *layout, address);
        if (const auto main = runtime.find(marks_of(space.pid(), space.pid())))
            return runtime.unflushed(*main);
    }
    return {};
}

}  // namespace pmix_watch::python
