#include "inspect/python/runtime.h"

#include <algorithm>
#include <set>

#include "inspect/python/line_table.h"

namespace pmix_watch::python {
namespace {

// With any more, a list is taken for one that never ends.
constexpr size_t most_states = 8192, most_generators = 2048;
// These are cut.
constexpr size_t longest_traceback = 128, most_contexts = 8;

// Less than the size of glibc's struct pthread, so that no other thread's can be that near.
constexpr uint64_t reach_of_robust_list = 1024;
// Frames with an owner from this one on only mark where C has entered the interpreter.
constexpr uint8_t first_marker_owner = 3;

// Where an exception has its traceback. Its context is next.
uint64_t place_of_traceback(const Layout& layout) {
    return layout.minor < 11 ? 2 : 3;
}

}  // namespace

// The list is the better mark: Python has no tid before 3.11, and at first kept the parent's after a fork.
bool Runtime::is_thread(uint64_t state, const ThreadMarks& marks) {
    const Layout::Thread& thread = layout().thread;
    if (marks.robust_list != 0)
        return marks.robust_list - objects_.number(state + thread.pthread) < reach_of_robust_list;
    return thread.tid && marks.tid != 0 && objects_.number<pid_t>(state + *thread.tid) == marks.tid;
}

uint64_t Runtime::innermost_frame(uint64_t state) {
    const uint64_t frame = objects_.number(state + layout().thread.frame);
    const auto& within = layout().thread.frame_in_c_frame;
    return within && frame != 0 ? objects_.number(frame + *within) : frame;
}

// A thread has a state in each interpreter that it has entered, and lends its id to one that it is starting.
std::optional<ThreadState> Runtime::find(const ThreadMarks& marks) {
    std::optional<ThreadState> without_frames;
    size_t seen = 0;
    const auto follow = [&](uint64_t link) {
        objects_.require(++seen <= most_states);
        return objects_.number(link);
    };
    for (uint64_t interpreter = follow(address_ + layout().first_interpreter); interpreter != 0;
         interpreter = follow(interpreter + layout().interpreter.next))
        for (uint64_t state = follow(interpreter + layout().interpreter.first_thread); state != 0;
             state = follow(state + layout().thread.next)) {
            if (!is_thread(state, marks)) continue;
            if (innermost_frame(state) != 0) return ThreadState{state, interpreter};
            without_frames = {state, interpreter};
        }
    return without_frames;
}

const Code& Runtime::code_of(uint64_t frame) {
    // From 3.14 on, the lowest bits say how the reference is counted.
    const uint64_t address = objects_.number(frame + layout().frame.code) & ~uint64_t{3};
    const auto [known, is_new] = codes_.try_emplace(address);
    if (is_new) {
        objects_.require(objects_.type_name(address) == "code");
        known->second = {address, objects_.text(objects_.number(address + layout().code.path)),
                         objects_.text(objects_.number(address + layout().code.name))};
    }
    return known->second;
}

std::vector<Call> Runtime::calls(const ThreadState& thread) {
    const Layout::Frame& offsets = layout().frame;
    std::vector<Call> calls;
    std::set<uint64_t> seen;
    for (uint64_t frame = innermost_frame(thread.address); frame != 0 && seen.size() < deepest_stack;
         frame = objects_.number(frame + offsets.caller)) {
        objects_.require(seen.insert(frame).second);
        if (offsets.owner && objects_.number<uint8_t>(frame + *offsets.owner) >= first_marker_owner) continue;
        const Code& code = code_of(frame);
        // From 3.13 on, a class that is called often gets such a frame around its real __init__.
        if (code.path != "__init__") calls.push_back({frame, &code});
    }
    return calls;
}

// A frame that has yet to start points just before its first instruction.
uint64_t Runtime::offset_of(const Call& call) {
    const uint64_t place = call.frame + layout().frame.instruction, code = call.code->address;
    if (layout().minor < 11)
        return static_cast<uint64_t>(std::max(objects_.number<int32_t>(place), 0)) *
               (layout().minor == 10 ? 2 : 1);

    uint64_t start = code + layout().code.instructions;
    if (const auto& copy = layout().frame.copy) {
        const uint64_t index = objects_.number<uint32_t>(call.frame + *copy);
        start = objects_.number(objects_.number(code + layout().code.copies) + 8 * (1 + index));
    }
    const uint64_t offset = objects_.number(place) - start;
    if (offset + 2 == 0) return 0;
    objects_.require(offset / 2 < objects_.field(code, 0));
    return offset;
}

uint32_t Runtime::line_of(const Call& call) {
    const uint64_t code = call.code->address, offset = offset_of(call);
    const std::string table = objects_.bytes(objects_.number(code + layout().code.lines));
    const auto line =
        line_at(layout().minor, table, objects_.number<int32_t>(code + layout().code.first_line), offset);
    objects_.require(line.has_value());
    return line.value_or(0);
}

Raised Runtime::raised(uint64_t exception) {
    Raised raised{objects_.type_name(exception)};
    uint64_t entry = objects_.field(exception, place_of_traceback(layout()));
    if (entry != 0 && objects_.type_name(entry) != "traceback") return raised;  // it was set to None
    for (; entry != 0 && raised.traceback.size() < longest_traceback; entry = objects_.field(entry, 0)) {
        // From 3.11 on, a frame object only points to the frame.
        const uint64_t object = objects_.field(entry, 1);
        raised.traceback.push_back(&code_of(layout().minor < 11 ? object : objects_.field(object, 1)));
    }
    return raised;
}

std::vector<Raised> Runtime::handled(const ThreadState& thread) {
    const auto holds = [&](uint64_t value) { return value != 0 && objects_.is_exception(value); };
    // Each running generator has an entry of its own, which is mostly empty.
    const uint64_t value_at = layout().minor < 11 ? 8 : 0, outer_at = layout().minor < 11 ? 24 : 8;
    uint64_t exception = 0;
    size_t seen = 0;
    for (uint64_t entry = objects_.number(thread.address + layout().thread.handled);
         entry != 0 && !holds(exception); entry = objects_.number(entry + outer_at)) {
        objects_.require(++seen <= most_generators);
        exception = objects_.number(entry + value_at);
    }
    std::vector<Raised> all;
    for (; holds(exception) && all.size() < most_contexts;
         exception = objects_.field(exception, place_of_traceback(layout()) + 1))
        all.push_back(raised(exception));
    return all;
}

// What a logger or a progress bar puts in the place of sys.stdout mostly writes to the original.
std::vector<worker::Unflushed> Runtime::unflushed(const ThreadState& thread) {
    // Each character may be an object of its own.
    objects_.allow(8 << 20);
    const uint64_t sys = objects_.number(thread.interpreter + layout().interpreter.sys);
    const uint64_t original = objects_.value_in(sys, "__stdout__"),
                   present = objects_.value_in(sys, "stdout");
    std::vector<worker::Unflushed> parts;
    if (original != 0) parts.push_back(unflushed_in(objects_, original));
    if (present == 0 || present == original) return parts;
    worker::Unflushed more = unflushed_in(objects_, present);
    // The two may share a buffer, and then nothing says which part is whose.
    if (parts.empty() || parts.front().bytes.empty())
        parts = {std::move(more)};
    else if (more.descriptor != parts.front().descriptor)
        parts.push_back(std::move(more));
    return parts;
}

std::optional<Raised> Runtime::last_printed(const ThreadState& thread) {
    const uint64_t sys = objects_.number(thread.interpreter + layout().interpreter.sys);
    const uint64_t value = sys != 0 ? objects_.value_in(sys, "last_value") : 0;
    return value != 0 && objects_.is_exception(value) ? std::optional(raised(value)) : std::nullopt;
}

}  // namespace pmix_watch::python
