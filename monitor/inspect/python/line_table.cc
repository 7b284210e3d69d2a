#include "inspect/python/line_table.h"

namespace pmix_watch::python {
namespace {

// Until 3.9: pairs of how far the next line's start is, and by how much the number changes there.
int64_t change_by_starts(std::string_view table, uint64_t offset) {
    int64_t change = 0;
    for (uint64_t start = 0; table.size() >= 2; table.remove_prefix(2)) {
        start += static_cast<uint8_t>(table[0]);
        if (start > offset) break;
        change += static_cast<int8_t>(table[1]);
    }
    return change;
}

// In 3.10: pairs of a range's length, and by how much the number changes at its start.
int64_t change_by_ranges(std::string_view table, uint64_t offset) {
    constexpr int8_t no_line = -128;
    int64_t change = 0;
    for (uint64_t end = 0; table.size() >= 2 && end <= offset; table.remove_prefix(2)) {
        end += static_cast<uint8_t>(table[0]);
        if (static_cast<int8_t>(table[1]) != no_line) change += static_cast<int8_t>(table[1]);
    }
    return change;
}

// Six bits to a byte, the lowest first. The next bit says that more follow, and the very lowest is the sign.
int64_t signed_number(std::string_view bytes) {
    constexpr size_t longest = 6;
    int64_t bits = 0;
    for (size_t index = 0; index < bytes.size() && index < longest; ++index) {
        bits |= static_cast<int64_t>(bytes[index] & 0x3f) << (6 * index);
        if ((bytes[index] & 0x40) == 0) break;
    }
    return (bits & 1) != 0 ? -(bits >> 1) : bits >> 1;
}

// From 3.11 on: entries of any size, each with its form and its count of instructions in its first byte. No
// other byte has the top bit set, so the columns need not be understood.
int64_t change_by_locations(std::string_view table, uint64_t offset) {
    int64_t change = 0;
    for (uint64_t end = 0; !table.empty() && end <= offset;) {
        const auto head = static_cast<uint8_t>(table.front());
        table.remove_prefix(1);
        if ((head & 0x80) == 0) continue;
        const int form = (head >> 3) & 0xf;
        end += 2 * ((head & 7U) + 1);
        if (form == 11 || form == 12) change += form - 10;
        if (form == 13 || form == 14) change += signed_number(table);
    }
    return change;
}

}  // namespace

std::optional<uint32_t> line_at(unsigned minor, std::string_view table, int32_t first_line, uint64_t offset) {
    const auto change = minor < 10 ? change_by_starts : minor == 10 ? change_by_ranges : change_by_locations;
    const int64_t line = first_line + change(table, offset);
    if (line < 0 || line > INT32_MAX) return std::nullopt;
    return static_cast<uint32_t>(line);
}

}  // namespace pmix_watch::python
