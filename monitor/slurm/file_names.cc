#include "slurm/file_names.h"

#include <algorithm>
#include <climits>

#include "base/text.h"

namespace pmix_watch::slurm {
namespace {

constexpr size_t widest_number = 10;

// A backslash anywhere switches all patterns off.
std::string unescaped(std::string_view pattern) {
    std::string name;
    for (size_t at = 0; at < pattern.size(); ++at)
        if (pattern[at] != '\\' || pattern.substr(at + 1).starts_with('\\'))
            name += pattern[pattern[at] == '\\' ? ++at : at];
    return name;
}

}  // namespace

std::string expand_file_name(std::string_view pattern, const std::map<char, std::string>& values) {
    if (pattern.size() >= PATH_MAX) return "";
    if (contains(pattern, "\\")) return unescaped(pattern);
    std::string name;
    for (size_t at = 0; at < pattern.size() && name.size() < PATH_MAX; ++at) {
        const size_t letter = pattern[at] == '%' ? pattern.find_first_not_of("0123456789", at + 1) : at;
        const auto value =
            letter != at && letter < pattern.size() ? values.find(pattern[letter]) : values.end();
        if (value == values.end()) {
            name += pattern[at];
            at += pattern.substr(at).starts_with("%%") ? 1 : 0;
            continue;
        }
        const size_t width = std::min(
            parse_number<size_t>(pattern.substr(at + 1, letter - at - 1)).value_or(0), widest_number);
        if (!contains("Nsux", pattern.substr(letter, 1)) && width > value->second.size())
            name.append(width - value->second.size(), '0');
        name += value->second;
        at = letter;
    }
    return name.size() < PATH_MAX ? name : "";
}

}  // namespace pmix_watch::slurm
