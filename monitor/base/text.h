// Small string helpers, and the one place where a job's bytes are made safe to show.
#pragma once

#include <charconv>
#include <optional>
#include <string>
#include <string_view>
#include <vector>

namespace pmix_watch {

// Valid UTF-8 without control characters: anything else becomes \xNN. Text past `limit` bytes becomes "...".
std::string printable(std::string_view bytes, size_t limit = 256);

std::vector<std::string_view> split(std::string_view text, char separator);
std::vector<std::string_view> words(std::string_view text);
std::string join(const std::vector<std::string>& parts, std::string_view separator);
std::string_view trimmed(std::string_view text);
std::string_view unquoted(std::string_view text);
std::string lower_case(std::string_view text);
std::string_view base_name(std::string_view path);

// Whether `word` is among the space-separated `patterns`, each of which may start and end with a *.
bool has_word(std::string_view patterns, std::string_view word);

inline bool contains(std::string_view text, std::string_view part) {
    return text.find(part) != std::string_view::npos;
}

// The whole text as a number, or nothing.
template <class Number>
std::optional<Number> parse_number(std::string_view text, int base = 10) {
    Number number{};
    const auto [end, error] = std::from_chars(text.data(), text.data() + text.size(), number, base);
    if (error != std::errc() || end != text.data() + text.size()) return std::nullopt;
    return number;
}

}  // namespace pmix_watch
