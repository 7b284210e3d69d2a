#include "inspect/python/streams.h"

namespace pmix_watch::python {
namespace {

// Places after an object's header, which are the same from 3.8 to 3.14.
namespace text_file {
constexpr uint64_t buffer = 2, pending = 15, pending_size = 16;
}
namespace buffered_file {
constexpr uint64_t raw = 0, bytes = 5, first_unwritten = 9, end_of_unwritten = 10, lock_owner = 12, size = 13;
}

// It is kept as bytes, as ASCII text, or as a list of both.
std::string pending_text(Objects& objects, uint64_t file) {
    const uint64_t pending = objects.field(file, text_file::pending);
    const auto bytes_of = [&](uint64_t part) {
        return objects.type_name(part) == "bytes" ? objects.bytes(part)
                                                  : objects.text(part, worker::Unflushed::most_bytes);
    };
    std::string text;
    if (pending != 0 && objects.type_name(pending) == "list") {
        const uint64_t count = objects.field(pending, 0), items = objects.field(pending, 1);
        for (uint64_t index = 0; index < count && !objects.failed(); ++index)
            text += bytes_of(objects.number(items + 8 * index));
    } else if (pending != 0) {
        text = bytes_of(pending);
    }
    objects.require(text.size() == objects.field(file, text_file::pending_size));
    return text;
}

std::string buffered_bytes(Objects& objects, uint64_t file) {
    const uint64_t first = objects.field(file, buffered_file::first_unwritten);
    const uint64_t end = objects.field(file, buffered_file::end_of_unwritten);
    objects.require(objects.field(file, buffered_file::lock_owner) == 0);
    if (static_cast<int64_t>(end) == -1) return "";
    objects.require(first <= end && end <= objects.field(file, buffered_file::size));
    return objects.read(objects.field(file, buffered_file::bytes) + first, end - first);
}

}  // namespace

worker::Unflushed unflushed_in(Objects& objects, uint64_t text_file) {
    if (objects.type_name(text_file) != "_io.TextIOWrapper") return {};
    const uint64_t buffer = objects.field(text_file, text_file::buffer);
    if (objects.type_name(buffer) != "_io.BufferedWriter") return {};
    const uint64_t raw = objects.field(buffer, buffered_file::raw);
    if (objects.type_name(raw) != "_io.FileIO") return {};
    worker::Unflushed output{static_cast<int>(objects.field(raw, 0)), buffered_bytes(objects, buffer)};
    output.bytes += pending_text(objects, text_file);
    return objects.failed() || output.bytes.size() > worker::Unflushed::most_bytes ? worker::Unflushed()
                                                                                   : output;
}

}  // namespace pmix_watch::python
