#include "model/range_set.h"

#include <fmt/core.h>

#include <algorithm>

#include "base/text.h"

namespace pmix_watch {
namespace {

bool starts_earlier(const RangeSet::Range& left, const RangeSet::Range& right) {
    return left.first < right.first;
}

// The ranges must come in order of their starts.
void append(std::vector<RangeSet::Range>& ranges, RangeSet::Range range) {
    if (ranges.empty() || range.first > uint64_t{ranges.back().last} + 1)
        ranges.push_back(range);
    else
        ranges.back().last = std::max(ranges.back().last, range.last);
}

}  // namespace

std::optional<RangeSet> RangeSet::parse(std::string_view text) {
    RangeSet set;
    if (text.empty()) return set;
    std::vector<Range> ranges;
    for (const std::string_view part : split(text, ',')) {
        const auto ends = split(part, '-');
        const auto first = parse_number<uint32_t>(ends.front());
        const auto last = parse_number<uint32_t>(ends.back());
        if (ends.size() > 2 || !first || !last || *last < *first) return std::nullopt;
        ranges.push_back({*first, *last});
    }
    std::sort(ranges.begin(), ranges.end(), starts_earlier);
    for (const Range range : ranges) append(set.ranges_, range);
    return set;
}

void RangeSet::insert(Range range) {
    if (ranges_.empty() || range.first >= ranges_.back().first)
        append(ranges_, range);
    else
        insert(RangeSet(range.first, range.last));
}

void RangeSet::insert(const RangeSet& other) {
    std::vector<Range> all(ranges_.size() + other.ranges_.size());
    std::merge(ranges_.begin(), ranges_.end(), other.ranges_.begin(), other.ranges_.end(), all.begin(),
               starts_earlier);
    ranges_.clear();
    for (const Range range : all) append(ranges_, range);
}

RangeSet RangeSet::without(const RangeSet& other) const {
    RangeSet rest;
    auto hole = other.ranges_.begin();
    for (const Range range : ranges_) {
        uint64_t next = range.first;
        for (; hole != other.ranges_.end() && hole->first <= range.last; ++hole) {
            if (hole->first > next) rest.ranges_.push_back({static_cast<uint32_t>(next), hole->first - 1});
            next = std::max(next, uint64_t{hole->last} + 1);
            if (hole->last > range.last) break;  // it may cut the next range too
        }
        if (next <= range.last) rest.ranges_.push_back({static_cast<uint32_t>(next), range.last});
    }
    return rest;
}

void RangeSet::keep_first_ranges(size_t count) {
    ranges_.resize(std::min(count, ranges_.size()));
}

bool RangeSet::contains(uint32_t number) const {
    const auto after =
        std::upper_bound(ranges_.begin(), ranges_.end(), Range{number, number}, starts_earlier);
    return after != ranges_.begin() && std::prev(after)->last >= number;
}

bool RangeSet::overlaps(const RangeSet& other) const {
    return std::ranges::any_of(ranges_, [&](const Range range) {
        const auto theirs = std::partition_point(other.ranges_.begin(), other.ranges_.end(),
                                                 [=](const Range one) { return one.last < range.first; });
        return theirs != other.ranges_.end() && theirs->first <= range.last;
    });
}

uint64_t RangeSet::size() const {
    uint64_t size = 0;
    for (const Range range : ranges_) size += uint64_t{range.last} - range.first + 1;
    return size;
}

std::string RangeSet::text(int width) const {
    std::string text;
    for (const Range range : ranges_) {
        if (!text.empty()) text += ',';
        text += fmt::format("{:0{}}", range.first, std::max(width, 1));
        if (range.last != range.first) text += fmt::format("-{:0{}}", range.last, std::max(width, 1));
    }
    return text;
}

bool RangeSet::well_formed() const {
    uint64_t lowest_start = 0;
    for (const Range range : ranges_) {
        if (range.first < lowest_start || range.last < range.first) return false;
        lowest_start = uint64_t{range.last} + 2;
    }
    return true;
}

}  // namespace pmix_watch
