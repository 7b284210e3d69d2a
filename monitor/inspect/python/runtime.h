// Follows CPython's pointers from _PyRuntime to threads, their frames and their exceptions.
#pragma once

#include <sys/types.h>

#include <map>
#include <vector>

#include "inspect/python/streams.h"

namespace pmix_watch::python {

// What the kernel knows of a thread that Python's state for it can be found by. Each is 0 if unknown.
struct ThreadMarks {
    uint64_t robust_list = 0;  // glibc keeps this within what its pthread_t points to
    pid_t tid = 0;             // in the thread's own namespace
};

struct ThreadState {
    uint64_t address = 0;
    uint64_t interpreter = 0;
};

struct Code {
    uint64_t address = 0;
    std::string path, name;
};

struct Call {
    uint64_t frame = 0;
    const Code* code = nullptr;
};

struct Raised {
    std::string type;
    std::vector<const Code*> traceback;  // from where it was caught, inwards
};

class Runtime {
public:
    static constexpr size_t deepest_stack = 2048;  // frames further out are not read

    Runtime(ReadMemory memory, const Layout& layout, uint64_t address)
        : objects_(std::move(memory), layout), address_(address) {}

    // If so, nothing that it gave can be trusted.
    bool failed() const { return objects_.failed(); }

    std::optional<ThreadState> find(const ThreadMarks& marks);
    std::vector<Call> calls(const ThreadState& thread);  // innermost first
    uint32_t line_of(const Call& call);
    // The exception that it handles, then the one that it handled when that was raised, and so on.
    std::vector<Raised> handled(const ThreadState& thread);
    std::optional<Raised> last_printed(const ThreadState& thread);        // sys.last_value
    std::vector<worker::Unflushed> unflushed(const ThreadState& thread);  // of sys.stdout

private:
    const Layout& layout() const { return objects_.layout(); }
    bool is_thread(uint64_t state, const ThreadMarks& marks);
    uint64_t innermost_frame(uint64_t state);
    const Code& code_of(uint64_t frame);
    uint64_t offset_of(const Call& call);
    Raised raised(uint64_t exception);

    Objects objects_;
    uint64_t address_;
    std::map<uint64_t, Code> codes_;
};

}  // namespace pmix_watch::python
