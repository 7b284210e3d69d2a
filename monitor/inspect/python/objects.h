// Reads Python's plain objects from a process that goes on changing them, and may have forged them.
#pragma once

#include <cstring>
#include <functional>
#include <string>

#include "inspect/python/layout.h"

namespace pmix_watch::python {

// As many of the bytes as can be read.
using ReadMemory = std::function<std::string(uint64_t address, size_t size)>;

// After the first thing that makes no sense, every read gives zero or nothing, which ends any walk. So a
// caller asks `failed` once, at its end. All reads share one allowance, which bounds time and memory.
class Objects {
public:
    static constexpr size_t longest_text = 1024;  // in characters; the rest is left out

    Objects(ReadMemory memory, const Layout& layout) : memory_(std::move(memory)), layout_(layout) {}

    const Layout& layout() const { return layout_; }
    bool failed() const { return failed_; }
    void require(bool holds) { failed_ |= !holds; }

    template <class Number = uint64_t>
    Number number(uint64_t address) {
        Number value = 0;
        const std::string bytes = read(address, sizeof value);
        std::memcpy(&value, bytes.data(), bytes.size());
        return value;
    }
    // The word at this place after an object's header.
    uint64_t field(uint64_t object, uint64_t place) { return number(object + layout_.header + 8 * place); }

    std::string type_name(uint64_t object);
    bool is_exception(uint64_t object);
    std::string text(uint64_t object, size_t longest = longest_text);  // of a str, as UTF-8
    std::string bytes(uint64_t object);
    uint64_t value_in(uint64_t dictionary, std::string_view key);  // 0 if it has none
    std::string read(uint64_t address, uint64_t size);
    void allow(uint64_t bytes) { allowance_ += bytes; }

private:
    uint64_t type_of(uint64_t object) { return number(object + layout_.header - 8); }
    bool has_flag(uint64_t object, unsigned bit);

    ReadMemory memory_;
    Layout layout_;
    uint64_t allowance_ = 4 << 20;  // bytes
    bool failed_ = false;
};

}  // namespace pmix_watch::python
