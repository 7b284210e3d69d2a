
// A Python thread's frames, from py-spy.
#include <sys/stat.h>

#include <nlohmann/json.hpp>

#include "base/text.h"
#include "programs/worker/confined.h"
#include "programs/worker/serve.h"
#include "wire/requests.h"

namespace pmix_watch::worker {
namespace {

using Json = nlohmann::json;

constexpr std::string_view system_path = "/usr/local/bin:/usr/bin";
constexpr size_t largest_output = 4 << 20;

std::optional<std::string> find_py_spy(const std::string& search_path) {
    for (const std::string_view directory : split(search_path, ':')) {
        const std::string program = std::string(directory) + "/py-spy";
        struct stat status {};
        if (directory.starts_with('/') && stat(program.c_str(), &status) == 0 && S_ISREG(status.st_mode) &&
            access(program.c_str(), X_OK) == 0)
            return program;
    }
    return std::nullopt;
}

bool is_library(std::string_view path) {
    return path.starts_with("<frozen ") || contains(path, "/lib/python") || contains(path, "/lib64/python") ||
           contains(path, "/site-packages/") || contains(path, "/dist-packages/");
}

// Before Python 3.11, py-spy cannot tell a thread's id without stopping it. It lists the main thread last.
const Json* find_thread(const Json& threads, pid_t pid, pid_t tid) {
    for (const Json& thread : threads)
        if (thread.at("os_thread_id") == tid) return &thread;
    return tid == pid && !threads.empty() ? &threads.back() : nullptr;
}

PythonStack stack_of(const Json& frames) {
    const auto path_of = [](const Json& frame) { return frame.at("filename").get<std::string>(); };
    auto own = std::find_if(frames.begin(), frames.end(),
                            [&](const Json& frame) { return !is_library(path_of(frame)); });
    // An installed program is all library.
    if (own == frames.end()) own = frames.begin();
    PythonStack stack;
    if (own != frames.begin()) {
        const std::string path = path_of(*std::prev(own));
        stack.inside = std::string(split(base_name(path), '.').front()) + '.' +
                       std::prev(own)->at("name").get<std::string>();
    }
    for (; own != frames.end() && stack.frames.size() < most_frames; ++own)
        stack.frames.push_back({own->at("name").get<std::string>(), std::string(base_name(path_of(*own))),
                                own->at("line").get<uint32_t>()});
    return stack;
}

}  // namespace

PythonStack parse_python_stack(std::string_view json, pid_t pid, pid_t tid) {
    try {
        const Json threads = Json::parse(json);
        const Json* thread = threads.is_array() ? find_thread(threads, pid, tid) : nullptr;
        return thread != nullptr ? stack_of(thread->at("frames")) : PythonStack();
    } catch (const Json::exception&) {
        return {};
    }
}

PythonStack serve(const ReadPython& request, UniqueFd /*none*/) {
    const auto program = find_py_spy(request.search_path + ':' + std::string(system_path));
    if (!program) return {};
    const std::string output = output_of_confined(
        {*program, "dump", "--nonblocking", "--json", "--pid", std::to_string(request.pid)},
        ReadPython::time_allowed, largest_output);
    return parse_python_stack(output, request.pid, request.tid);
}

}  // namespace pmix_watch::worker
