#include "model/node_set.h"

#include <fmt/core.h>

#include <algorithm>

#include "base/text.h"

namespace pmix_watch {
namespace {

constexpr size_t longest_name = 64;
constexpr size_t most_digits = 9;

bool is_name(std::string_view text) {
    constexpr std::string_view allowed = "abcdefghijklmnopqrstuvwxyzABCDEFGHIJKLMNOPQRSTUVWXYZ0123456789._-";
    return !text.empty() && text.size() <= longest_name &&
           text.find_first_not_of(allowed) == std::string::npos;
}

std::string numbered(std::string_view prefix, uint64_t number, size_t width) {
    return width == 0 ? std::string(prefix) : fmt::format("{}{:0{}}", prefix, number, width);
}

// Appends every name of "PATTERN", which may hold several bracketed lists, to `names`.
bool expand(const std::string& done, std::string_view pattern, std::vector<std::string>& names) {
    if (done.size() > longest_name) return false;
    const size_t open = pattern.find('[');
    if (open == std::string_view::npos) {
        names.push_back(done + std::string(pattern));
        return is_name(names.back()) && names.size() <= NodeSet::most_nodes;
    }
    const size_t close = pattern.find(']', open);
    if (close == std::string_view::npos) return false;
    const std::string prefix = done + std::string(pattern.substr(0, open));
    for (const std::string_view part : split(pattern.substr(open + 1, close - open - 1), ',')) {
        const auto range = RangeSet::parse(part);
        if (!range || range->empty()) return false;
        const size_t width = std::min(part.find('-'), part.size());
        for (uint64_t number = range->ranges()[0].first; number <= range->ranges()[0].last; ++number)
            if (!expand(numbered(prefix, number, width), pattern.substr(close + 1), names)) return false;
    }
    return true;
}

bool is_padded(const RangeSet& numbers, int width) {
    return std::to_string(numbers.ranges().front().first).size() < static_cast<size_t>(width);
}

}  // namespace

std::pair<NodeSet::Family, uint32_t> NodeSet::dissect(std::string_view name) {
    const size_t digits = std::min(name.size() - (name.find_last_not_of("0123456789") + 1), most_digits);
    const size_t prefix = name.size() - digits;
    return {{std::string(name.substr(0, prefix)), static_cast<int>(digits)},
            parse_number<uint32_t>(name.substr(prefix)).value_or(0)};
}

std::optional<NodeSet> NodeSet::parse(std::string_view host_list) {
    std::vector<std::string> names;
    while (!host_list.empty()) {
        size_t end = 0;
        for (bool bracketed = false; end < host_list.size() && (bracketed || host_list[end] != ','); ++end)
            bracketed = host_list[end] == '[' || (bracketed && host_list[end] != ']');
        if (!expand("", host_list.substr(0, end), names)) return std::nullopt;
        host_list.remove_prefix(std::min(end + 1, host_list.size()));
    }
    std::sort(names.begin(), names.end());  // so that each insert is an append
    NodeSet set;
    for (const std::string& name : names) set.insert(name);
    return set;
}

void NodeSet::insert(std::string_view name) {
    const auto [family, number] = dissect(name);
    families_[family].insert(number);
}

void NodeSet::insert(const NodeSet& other) {
    for (const auto& [family, numbers] : other.families_) families_[family].insert(numbers);
}

NodeSet NodeSet::without(const NodeSet& other) const {
    NodeSet rest;
    for (const auto& [family, numbers] : families_) {
        const auto theirs = other.families_.find(family);
        RangeSet left = theirs == other.families_.end() ? numbers : numbers.without(theirs->second);
        if (!left.empty()) rest.families_[family] = std::move(left);
    }
    return rest;
}

bool NodeSet::overlaps(const NodeSet& other) const {
    return std::ranges::any_of(families_, [&](const auto& family) {
        const auto theirs = other.families_.find(family.first);
        return theirs != other.families_.end() && family.second.overlaps(theirs->second);
    });
}

void NodeSet::keep_first_ranges(size_t count) {
    for (auto family = families_.begin(); family != families_.end();) {
        family->second.keep_first_ranges(count);
        count -= family->second.ranges().size();
        family = family->second.empty() ? families_.erase(family) : std::next(family);
    }
}

uint64_t NodeSet::size() const {
    uint64_t size = 0;
    for (const auto& [family, numbers] : families_) size += numbers.size();
    return size;
}

std::string NodeSet::text() const {
    std::vector<std::string> lists;
    for (auto family = families_.begin(); family != families_.end();) {
        const auto& [prefix, width] = family->first;
        RangeSet numbers = family->second;
        // n9 and n10 share a bracket, as longer numbers need no padding.
        for (++family; width > 0 && family != families_.end() && family->first.first == prefix &&
                       !is_padded(family->second, family->first.second);
             ++family)
            numbers.insert(family->second);
        if (numbers.size() == 1)
            lists.push_back(numbered(prefix, numbers.ranges()[0].first, static_cast<size_t>(width)));
        else
            lists.push_back(prefix + '[' + numbers.text(width) + ']');
    }
    return join(lists, ",");
}

bool NodeSet::well_formed() const {
    for (const auto& [family, numbers] : families_) {
        const auto& [prefix, width] = family;
        if (numbers.empty() || static_cast<size_t>(width) > most_digits || printable(prefix) != prefix)
            return false;
        const uint32_t highest = numbers.ranges().back().last;
        if (dissect(numbered(prefix, highest, width)) != std::pair(family, highest)) return false;
    }
    return size() <= most_nodes;
}

std::string NodeSet::at(uint64_t index) const {
    for (const auto& [family, numbers] : families_)
        for (const RangeSet::Range range : numbers.ranges()) {
            if (index <= range.last - range.first)
                return numbered(family.first, range.first + index, static_cast<size_t>(family.second));
            index -= uint64_t{range.last} - range.first + 1;
        }
    return {};
}

std::optional<uint64_t> NodeSet::index_of(std::string_view name) const {
    const auto [wanted, number] = dissect(name);
    uint64_t index = 0;
    for (const auto& [family, numbers] : families_)
        for (const RangeSet::Range range : numbers.ranges()) {
            if (family == wanted && range.first <= number && number <= range.last)
                return index + number - range.first;
            index += uint64_t{range.last} - range.first + 1;
        }
    return std::nullopt;
}

std::vector<std::string> NodeSet::names() const {
    std::vector<std::string> names;
    for (const auto& [family, numbers] : families_)
        for (const RangeSet::Range range : numbers.ranges())
            for (uint64_t number = range.first; number <= range.last; ++number)
                names.push_back(numbered(family.first, number, static_cast<size_t>(family.second)));
    return names;
}

}  // namespace pmix_watch
