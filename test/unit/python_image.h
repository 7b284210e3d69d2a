// The memory of a small Python 3.11, for tests that damage it. The scenarios read real interpreters.
#pragma once

#include <cstring>
#include <string>
#include <utility>

#include "inspect/python/stack.h"

namespace pmix_watch {

class PythonImage {
public:
    static constexpr uint64_t runtime = 8, pthread = 0x7f0000;
    static constexpr python::ThreadMarks marks{pthread + 0x2e0};

    PythonImage() {
        put(runtime + layout.first_interpreter, interpreter);
        put(interpreter + layout.interpreter.first_thread, thread);
        put(thread + layout.thread.pthread, pthread);
        put(thread + layout.thread.frame, c_frame_);
    }

    static python::ReadMemory reader_of(std::string_view memory) {
        return [memory](uint64_t address, size_t size) {
            return address != 0 && address < memory.size() ? std::string(memory.substr(address, size)) : "";
        };
    }

    worker::PythonStack read(const python::ThreadMarks& shown = marks) const {
        python::Runtime walked(reader_of(memory), layout, runtime);
        return python::stack_of(walked, shown, shown, 24);
    }

    uint64_t add(size_t size) {
        memory.append(-memory.size() % 8 + size, '\0');
        return memory.size() - size;
    }
    void put(uint64_t address, uint64_t word) { std::memcpy(&memory[address], &word, sizeof word); }

    // `characters` has `width` bytes for each.
    uint64_t text(std::string_view characters, uint64_t width = 1, bool is_ascii = true) {
        const uint64_t address = object(str_, is_ascii ? 48 : 72);
        put(address + 16, characters.size() / width);
        put(address + 32, width << 2 | 1U << 5 | (is_ascii ? 1U << 6 : 0));
        memory += characters;
        return address;
    }

    // Puts a frame on top of the stack, and returns it.
    uint64_t call(std::string_view path, std::string_view name, uint32_t line) {
        const uint64_t code = object(code_, layout.code.instructions), frame = add(72);
        put(code + 16, 1);
        put(code + layout.code.path, text(path));
        put(code + layout.code.name, text(name));
        put(code + layout.code.first_line, line);
        put(code + layout.code.lines, object(bytes_, 32));
        put(frame + layout.frame.code, code);
        put(frame + layout.frame.instruction, code + layout.code.instructions);
        put(frame + layout.frame.caller, std::exchange(innermost_, frame));
        put(c_frame_ + 8, frame);
        return frame;
    }

    // Has the innermost frame catch an exception, and returns that.
    uint64_t handle(std::string_view name) {
        const uint64_t exception = object(type(name, 30), 56), entry = add(16);
        const uint64_t traceback = object(type("traceback", 0), 32), frame_object = add(32);
        put(frame_object + 24, innermost_);
        put(traceback + 24, frame_object);
        put(exception + 40, traceback);
        put(entry, exception);
        put(thread + layout.thread.handled, entry);
        return exception;
    }

    const python::Layout layout = python::layout_of(0x030b00f0, "").value_or(python::Layout());
    std::string memory = std::string(64, '\0');
    const uint64_t interpreter = add(912), thread = add(168);

private:
    uint64_t type(std::string_view name, unsigned flag) {
        const uint64_t address = add(176);
        put(address + 24, memory.size());
        put(address + 168, uint64_t{1} << flag);
        memory.append(name).push_back('\0');
        return address;
    }
    uint64_t object(uint64_t its_type, size_t size) {
        const uint64_t address = add(size);
        put(address + 8, its_type);
        return address;
    }

    const uint64_t c_frame_ = add(16), str_ = type("str", 28), bytes_ = type("bytes", 27),
                   code_ = type("code", 0);
    uint64_t innermost_ = 0;
};

}  // namespace pmix_watch
