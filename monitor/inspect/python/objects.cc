#include "inspect/python/objects.h"

#include <algorithm>

namespace pmix_watch::python {
namespace {

// The bits of tp_flags that a built-in type hands down to its subclasses.
constexpr unsigned bytes_flag = 27, str_flag = 28, dict_flag = 29, exception_flag = 30;

constexpr uint64_t least_cost_of_a_read = 64;
constexpr size_t longest_type_name = 64;
constexpr uint64_t most_keys = 1024;

void append_utf8(std::string& text, uint32_t character) {
    // That is how Python holds the bytes of a file's name that it cannot decode.
    const bool is_raw_byte = character >= 0xdc80 && character <= 0xdcff;
    if (character < 0x80 || is_raw_byte) return text.push_back(static_cast<char>(character));
    const unsigned following = character < 0x800 ? 1 : character < 0x10000 ? 2 : 3;
    text.push_back(static_cast<char>((0xff80U >> following) | (character >> (6 * following))));
    for (unsigned left = following; left-- > 0;)
        text.push_back(static_cast<char>(0x80 | ((character >> (6 * left)) & 0x3f)));
}

}  // namespace

std::string Objects::read(uint64_t address, uint64_t size) {
    const uint64_t cost = std::max(size, least_cost_of_a_read);
    require(cost <= allowance_);
    if (failed_) return {};
    allowance_ -= cost;
    std::string bytes = memory_(address, size);
    require(bytes.size() == size);
    return failed_ ? std::string() : std::move(bytes);
}

bool Objects::has_flag(uint64_t object, unsigned bit) {
    constexpr uint64_t flags = 19;
    return ((field(type_of(object), flags) >> bit) & 1) != 0;
}

bool Objects::is_exception(uint64_t object) {
    return has_flag(object, exception_flag);
}

std::string Objects::type_name(uint64_t object) {
    const uint64_t address = field(type_of(object), 1);
    // It may end just before memory that is not mapped.
    const std::string name = failed_ ? "" : memory_(address, longest_type_name);
    require(!name.empty());
    return name.substr(0, name.find('\0'));
}

std::string Objects::text(uint64_t object, size_t longest) {
    require(has_flag(object, str_flag));
    const uint64_t length = std::min<uint64_t>(field(object, 0), longest);
    const uint64_t state = field(object, 2) >> (layout_.minor >= 14 && layout_.is_free_threaded() ? 8 : 2);
    const uint64_t width = state & 7;
    const bool is_compact = (state & 8) != 0, is_ascii = (state & 16) != 0;
    require(width == 1 || width == 2 || width == 4);

    const uint64_t after_ascii = object + layout_.header + (layout_.minor < 12 ? 32 : 24);
    const uint64_t after_others = after_ascii + (layout_.minor < 12 ? 24 : 16);
    const uint64_t start = !is_compact ? number(after_others) : is_ascii ? after_ascii : after_others;
    const std::string characters = read(start, length * width);
    std::string text;
    for (size_t at = 0; at < characters.size(); at += width) {
        uint32_t character = 0;
        std::memcpy(&character, &characters[at], width);
        require(character <= 0x10ffff);
        append_utf8(text, character);
    }
    return failed_ ? std::string() : std::move(text);
}

std::string Objects::bytes(uint64_t object) {
    require(has_flag(object, bytes_flag));
    return read(object + layout_.header + 16, field(object, 0));
}

// Only for a module's dictionary, whose keys are text and whose values lie beside them.
uint64_t Objects::value_in(uint64_t dictionary, std::string_view key) {
    require(has_flag(dictionary, dict_flag));
    const uint64_t keys = field(dictionary, 2);
    uint64_t count = 0, entry = 0;
    bool has_hashes = true;
    if (layout_.minor < 11) {
        const uint64_t slots = number(keys + 8);
        count = number(keys + 32);
        entry = keys + 40 + slots * (slots <= 0xff ? 1 : 2);
    } else {
        count = number(keys + 24);
        entry = keys + 32 + (uint64_t{1} << (number<uint8_t>(keys + 9) & 63));
        has_hashes = number<uint8_t>(keys + 10) == 0;
    }
    require(count <= most_keys);
    for (; count > 0 && !failed_; --count, entry += 16) {
        entry += has_hashes ? 8 : 0;
        const uint64_t name = number(entry);
        if (name != 0 && field(name, 0) == key.size() && text(name) == key) return number(entry + 8);
    }
    return 0;
}

}  // namespace pmix_watch::python
