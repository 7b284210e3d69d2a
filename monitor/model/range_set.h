#pragma once

#include <cstdint>
#include <optional>
#include <string>
#include <string_view>
#include <vector>

#include "base/codec.h"

namespace pmix_watch {

// A set of numbers, such as ranks, kept and written as ranges: "0-36,38-127".
class RangeSet {
public:
    struct Range {
        uint32_t first = 0;
        uint32_t last = 0;
        bool operator==(const Range&) const = default;
        PW_FIELDS(first, last)
    };

    RangeSet() = default;
    RangeSet(uint32_t first, uint32_t last) : ranges_{{first, last}} {}
    static std::optional<RangeSet> parse(std::string_view text);

    void insert(uint32_t number) { insert(Range{number, number}); }
    void insert(Range range);
    void insert(const RangeSet& other);
    RangeSet without(const RangeSet& other) const;
    void keep_first_ranges(size_t count);

    bool empty() const { return ranges_.empty(); }
    bool contains(uint32_t number) const;
    bool overlaps(const RangeSet& other) const;
    uint64_t size() const;
    const std::vector<Range>& ranges() const { return ranges_; }
    std::string text(int width = 0) const;
    bool well_formed() const;

    bool operator==(const RangeSet&) const = default;

private:
    std::vector<Range> ranges_;  // ascending, with gaps between them

public:
    PW_FIELDS(ranges_)
};

}  // namespace pmix_watch
