#include "inspect/python/layout.h"

#include <cstring>

namespace pmix_watch::python {
namespace {

// In the order of Layout's members.
constexpr Layout fixed_layouts[] = {
    {8, 16, 32, {0, 8, 72}, {8, 24, 144, 176}, {24, 32, 104}, {104, 112, 40, 120}},
    {9, 16, 32, {0, 8, 872}, {8, 24, 144, 176}, {24, 32, 104}, {104, 112, 40, 120}},
    {10, 16, 32, {0, 8, 872}, {8, 24, 144, 176}, {24, 32, 96}, {104, 112, 40, 120}},
    {11, 16, 40, {0, 16, 904}, {8, 56, 120, 152, 160, 8}, {48, 32, 56, 69}, {112, 120, 72, 136, 184}},
    {12, 16, 40, {0, 72, 352}, {8, 56, 104, 136, 144, 0}, {8, 0, 56, 70}, {112, 120, 68, 136, 192}},
};

// Not the offsets, but where _Py_DebugOffsets has them. It lacks the exception that a thread handles.
constexpr Layout places_in_table[] = {
    {13, 352, 40, {64, 72, 96}, {168, 184, 0, 192, 200}, {232, 240, 248, 264}, {280, 288, 312, 304, 344}},
    {14,
     400,
     40,
     {64, 72, 104},
     {192, 208, 0, 216, 224},
     {256, 264, 272, 288, 304},
     {320, 328, 352, 344, 384, 392}},
};
constexpr uint64_t handled_since_3_13 = 120;

std::optional<Layout> layout_from_table(const Layout& places, uint64_t version, std::string_view table) {
    if (table.size() < runtime_table_size || !table.starts_with("xdebugpy")) return std::nullopt;
    const auto at = [&](uint64_t place) {
        uint64_t value = 0;
        std::memcpy(&value, table.data() + place, sizeof value);
        return value;
    };
    // The table itself changes until a version's first release candidate.
    const bool is_settled = (version & 0xffff) >= 0xc0;
    if (at(8) != version || !is_settled) return std::nullopt;

    const auto& [minor, header, first_interpreter, interpreter, thread, frame, code] = places;
    Layout layout{minor,
                  at(header),
                  at(first_interpreter),
                  {at(interpreter.next), at(interpreter.first_thread), at(interpreter.sys)},
                  {at(thread.next), at(thread.frame), handled_since_3_13, at(thread.pthread),
                   at(thread.tid.value_or(0))},
                  {at(frame.caller), at(frame.code), at(frame.instruction), at(frame.owner.value_or(0))},
                  {at(code.path), at(code.name), at(code.first_line), at(code.lines), at(code.instructions)}};
    if (frame.copy && layout.is_free_threaded()) {
        layout.frame.copy = at(*frame.copy);
        layout.code.copies = at(code.copies);
    }
    return layout;
}

}  // namespace

std::optional<Layout> layout_of(uint64_t version, std::string_view runtime_start) {
    for (const Layout& layout : fixed_layouts)
        if (version >> 16 == 0x300 + layout.minor) return layout;
    for (const Layout& places : places_in_table)
        if (version >> 16 == 0x300 + places.minor) return layout_from_table(places, version, runtime_start);
    return std::nullopt;
}

}  // namespace pmix_watch::python
