// From a record's bytes to a Record whose every string is safe to print.
#pragma once

#include <stdexcept>
#include <string>
#include <string_view>

#include "record/record.h"

namespace pmix_watch {

inline constexpr size_t largest_record = size_t{4} << 20;
inline constexpr size_t deepest_record = 16;
inline constexpr size_t longest_record_list = 4096;

// Says why a file cannot be used.
class BadRecord : public std::runtime_error {
    using runtime_error::runtime_error;
};

// An outline lacks what listings never show, such as groups, placement and advice.
enum class Detail : uint8_t { outline, everything };

// The document in UTF-8 without a byte order mark, however an editor saved it.
std::string as_utf8(std::string bytes);

Record parse_record(std::string_view document, Detail detail);
std::optional<WallTime> parse_timestamp(std::string_view text);  // ISO 8601 with a zone

// The same valid document, with everything outside printable ASCII written as \uXXXX.
std::string ascii_json(std::string_view document);

}  // namespace pmix_watch
