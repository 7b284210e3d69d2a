#pragma once

#include <optional>
#include <string>

#include "base/duration.h"
#include "model/node_set.h"
#include "model/range_set.h"
#include "model/rank.h"

namespace pmix_watch {

// The ranks and nodes that a condition or a fact holds for.
struct Members {
    RangeSet ranks;
    NodeSet nodes;
    uint64_t count = 0;      // of ranks, those cut from the list included
    bool truncated = false;  // a list was cut

    // The member for which it has held longest.
    struct Eldest {
        Millis age{};
        Rank rank{};
        std::string node;
        bool operator==(const Eldest&) const = default;
        PW_FIELDS(age, rank, node)
    };
    std::optional<Eldest> eldest;
    std::optional<Millis> second_age;  // of the next member

    static Members of_rank(Rank rank, const std::string& node, Millis age = {});
    static Members of_node(const std::string& node, Millis age = {});
    bool empty() const { return count == 0 && nodes.empty(); }
    Millis age() const { return eldest ? eldest->age : Millis(0); }
    void merge(const Members& other);
    void keep_first_ranges(size_t ranges);

    bool operator==(const Members&) const = default;
    PW_FIELDS(ranks, nodes, count, truncated, eldest, second_age)
};

}  // namespace pmix_watch
