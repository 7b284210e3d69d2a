// The three forms in which a code object maps its instructions to lines.
#pragma once

#include <cstdint>
#include <optional>
#include <string_view>

namespace pmix_watch::python {

// The line of the instruction at `offset` bytes, in Python 3.`minor`. One without a line gets that of the
// last one before it. Nothing if the table leads to a number that no line can have.
std::optional<uint32_t> line_at(unsigned minor, std::string_view table, int32_t first_line, uint64_t offset);

}  // namespace pmix_watch::python
