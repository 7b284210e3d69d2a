#include "base/text.h"

#include <algorithm>
#include <cstdint>

namespace pmix_watch {
namespace {

bool is_white_space(char letter) {
    return letter == ' ' || letter == '\t' || letter == '\r' || letter == '\n';
}

// Removes it from `text`. Empty if there is none.
std::string_view take_word(std::string_view& text) {
    const auto* first = std::find_if_not(text.begin(), text.end(), is_white_space);
    const auto* end = std::find_if(first, text.end(), is_white_space);
    text = {end, text.end()};
    return {first, end};
}

// Terminals obey these or reorder text for them.
bool is_control(char32_t code) {
    return code < 0x20 || (code >= 0x7f && code < 0xa0) || (code >= 0x2028 && code <= 0x202e) ||
           (code >= 0x2066 && code <= 0x2069);
}

// The length of the character that `bytes` starts with, or 0 if it is malformed or a control.
size_t harmless_length(std::string_view bytes) {
    const auto lead = static_cast<uint8_t>(bytes.front());
    if (lead < 0x80) return is_control(lead) ? 0 : 1;
    if (lead < 0xc2 || lead > 0xf4) return 0;
    const size_t length = lead < 0xe0 ? 2 : lead < 0xf0 ? 3 : 4;
    if (bytes.size() < length) return 0;
    char32_t code = lead & (0x7fU >> length);
    for (const char byte : bytes.substr(1, length - 1)) {
        if ((byte & 0xc0) != 0x80) return 0;
        code = code << 6 | (static_cast<uint8_t>(byte) & 0x3fU);
    }
    constexpr char32_t smallest[] = {0, 0, 0x80, 0x800, 0x10000};
    const bool valid = code >= smallest[length] && code <= 0x10ffff && (code < 0xd800 || code > 0xdfff);
    return valid && !is_control(code) ? length : 0;
}

}  // namespace

std::string printable(std::string_view bytes, size_t limit) {
    std::string text;
    while (!bytes.empty()) {
        if (text.size() >= limit) return text + "...";
        const size_t length = harmless_length(bytes);
        if (length > 0) {
            text += bytes.substr(0, length);
        } else {
            constexpr std::string_view digits = "0123456789abcdef";
            const auto byte = static_cast<uint8_t>(bytes.front());
            text += {'\\', 'x', digits[byte >> 4], digits[byte & 15]};
        }
        bytes.remove_prefix(std::max<size_t>(length, 1));
    }
    return text;
}

std::vector<std::string_view> split(std::string_view text, char separator) {
    std::vector<std::string_view> parts;
    for (size_t end = text.find(separator); end != std::string_view::npos; end = text.find(separator)) {
        parts.push_back(text.substr(0, end));
        text.remove_prefix(end + 1);
    }
    parts.push_back(text);
    return parts;
}

std::vector<std::string_view> words(std::string_view text) {
    std::vector<std::string_view> found;
    for (std::string_view word; !(word = take_word(text)).empty();) found.push_back(word);
    return found;
}

std::string join(const std::vector<std::string>& parts, std::string_view separator) {
    std::string text;
    for (const std::string& part : parts) {
        if (&part != &parts.front()) text += separator;
        text += part;
    }
    return text;
}

std::string_view trimmed(std::string_view text) {
    while (!text.empty() && is_white_space(text.front())) text.remove_prefix(1);
    while (!text.empty() && is_white_space(text.back())) text.remove_suffix(1);
    return text;
}

std::string_view unquoted(std::string_view text) {
    text = trimmed(text);
    const bool quoted = text.size() >= 2 && text.front() == text.back() && contains("\"'", text.substr(0, 1));
    return quoted ? trimmed(text.substr(1, text.size() - 2)) : text;
}

bool has_word(std::string_view patterns, std::string_view word) {
    for (std::string_view pattern; !(pattern = take_word(patterns)).empty();) {
        const bool open_end = pattern.ends_with('*');
        if (open_end) pattern.remove_suffix(1);
        const bool open_start = pattern.starts_with('*');
        if (open_start) pattern.remove_prefix(1);
        const bool matches = open_end ? (open_start ? contains(word, pattern) : word.starts_with(pattern))
                                      : (open_start ? word.ends_with(pattern) : word == pattern);
        if (matches) return true;
    }
    return false;
}

std::string lower_case(std::string_view text) {
    std::string lower(text);
    for (char& letter : lower)
        if (letter >= 'A' && letter <= 'Z') letter = static_cast<char>(letter - 'A' + 'a');
    return lower;
}

std::string_view base_name(std::string_view path) {
    return path.substr(path.rfind('/') + 1);
}

}  // namespace pmix_watch
