#include "settings/policy.h"

#include <fcntl.h>

#include <algorithm>
#include <cstring>

#include "base/files.h"
#include "base/text.h"
#include "base/unique_fd.h"
#include "settings/settings.h"

namespace pmix_watch {
namespace {

constexpr size_t largest_policy = 1 << 20;
constexpr size_t most_policy_errors = 16;

// Such as "partition" for PARTITIONS=. Empty for a setting.
std::string key_of(const Item& item) {
    if (item.name == "partitions") return "partition";
    return has_word("partition qos account user", item.name) ? item.name : "";
}

std::vector<std::string> fill(PolicyLine& line, std::string_view text) {
    if (text.size() > longest_settings_text)
        return {"it is longer than " + std::to_string(longest_settings_text) + " bytes"};
    std::vector<std::string> errors;
    for (Item& item : itemize(text)) {
        const std::string key = key_of(item);
        if (key.empty()) {
            line.settings.push_back(std::move(item));
            continue;
        }
        std::vector<std::string>& names = line.names[key];
        for (const std::string_view name : words(item.value)) names.emplace_back(unquoted(name));
        if (names.empty() || contains(item.value, "=")) errors.push_back(key + "= names nothing");
    }
    Settings scratch;
    for (std::string& error : apply_items(scratch, line.settings, Source::policy))
        errors.push_back(std::move(error));
    if (line.settings.empty() && errors.empty()) errors.emplace_back("it has no setting");
    return errors;
}

// A line ends in LF, CR LF or CR.
std::vector<std::string_view> lines_of(std::string_view text) {
    std::vector<std::string_view> lines;
    for (std::string_view piece : split(text, '\n')) {
        if (piece.ends_with('\r')) piece.remove_suffix(1);
        std::ranges::copy(split(piece, '\r'), std::back_inserter(lines));
    }
    return lines;
}

}  // namespace

std::string PolicyLine::text() const {
    std::vector<std::string> parts;
    for (const auto& [key, values] : names) parts.push_back(key + '=' + join(values, ","));
    for (const Item& item : settings) parts.push_back(spelt_out(item));
    return printable(join(parts, " "), longest_settings_text);
}

bool Policy::needs_slurm() const {
    return std::ranges::any_of(
        lines, [](const PolicyLine& line) { return line.names.size() > line.names.count("user"); });
}

Policy Policy::for_job(const PolicyKeys& job) const {
    const auto holds = [&](const auto& condition) {
        const auto value = job.find(condition.first);
        return value != job.end() &&
               std::ranges::count(condition.second, lower_case(value->second), lower_case) > 0;
    };
    Policy matching = *this;
    std::erase_if(matching.lines,
                  [&](const PolicyLine& line) { return !std::ranges::all_of(line.names, holds); });
    return matching;
}

Policy parse_policy(std::string_view text, const std::string& path) {
    if (text.size() > largest_policy) return {{}, {path + " is larger than 1 MiB"}};
    if (text.starts_with("\xef\xbb\xbf")) text.remove_prefix(3);
    Policy policy;
    size_t number = 0;
    for (const std::string_view whole : lines_of(text)) {
        ++number;
        const std::string_view content = trimmed(whole.substr(0, whole.find('#')));
        if (content.empty()) continue;
        PolicyLine line{number};
        for (const std::string& error : fill(line, content))
            if (policy.errors.size() < most_policy_errors)
                policy.errors.push_back((path + " line " + std::to_string(number) + ": ").append(error));
        policy.lines.push_back(std::move(line));
    }
    return policy;
}

Policy read_policy(const std::string& path) {
    const UniqueFd file(open(path.c_str(), O_RDONLY | O_NONBLOCK | O_CLOEXEC));
    const auto text = file ? read_all(file.get(), largest_policy) : std::nullopt;
    if (!text) return {{}, {"cannot read the policy " + path + ": " + std::strerror(errno)}, false};
    return parse_policy(*text, path);
}

}  // namespace pmix_watch
