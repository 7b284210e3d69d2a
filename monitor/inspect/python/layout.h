// Where each version of CPython keeps what is read of it. x86-64 and aarch64 do not differ in this.
#pragma once

#include <cstdint>
#include <optional>
#include <string_view>

namespace pmix_watch::python {

// Offsets in bytes. Those of plain objects are not here, since they follow from `header` and `minor`.
struct Layout {
    unsigned minor = 0;    // the version is 3.minor
    uint64_t header = 16;  // the size of PyObject, which ends with the type
    uint64_t first_interpreter = 0;

    struct Interpreter {
        uint64_t next = 0, first_thread = 0, sys = 0;
    } interpreter;

    struct Thread {
        uint64_t next = 0, frame = 0, handled = 0, pthread = 0;
        std::optional<uint64_t> tid;
        std::optional<uint64_t> frame_in_c_frame;  // if so, `frame` leads to a _PyCFrame first
    } thread;

    struct Frame {
        uint64_t caller = 0, code = 0, instruction = 0;
        std::optional<uint64_t> owner;
        std::optional<uint64_t> copy;  // which copy of the instructions it runs, where threads have their own
    } frame;

    struct Code {
        uint64_t path = 0, name = 0, first_line = 0, lines = 0, instructions = 0, copies = 0;
    } code;

    bool is_free_threaded() const { return header > 16; }
};

// From 3.13 on, _PyRuntime starts with a table of its own offsets, which lies within this many bytes.
inline constexpr size_t runtime_table_size = 512;

// `version` is in the form of PY_VERSION_HEX. Nothing if it is unknown.
std::optional<Layout> layout_of(uint64_t version, std::string_view runtime_start);

}  // namespace pmix_watch::python
