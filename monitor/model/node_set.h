#pragma once

#include <map>
#include <optional>
#include <string>
#include <string_view>
#include <vector>

#include "model/range_set.h"

namespace pmix_watch {

// A set of node names, written as a Slurm host list: "gpu[01-04],n[1-12]".
// It is not libslurm's, since the judge must not link that and views must merge without expanding names.
class NodeSet {
public:
    static constexpr uint64_t most_nodes = 1U << 17;

    NodeSet() = default;
    explicit NodeSet(std::string_view name) { insert(name); }

    // Nothing if the list is malformed, has more than most_nodes, or holds what no node name does.
    static std::optional<NodeSet> parse(std::string_view host_list);
    // Empty in those cases.
    static NodeSet listed(std::string_view host_list) { return parse(host_list).value_or(NodeSet()); }

    void insert(std::string_view name);
    void insert(const NodeSet& other);
    NodeSet without(const NodeSet& other) const;
    void keep_first_ranges(size_t count);

    bool empty() const { return families_.empty(); }
    bool contains(std::string_view name) const { return index_of(name).has_value(); }
    bool overlaps(const NodeSet& other) const;
    uint64_t size() const;
    std::string text() const;
    bool well_formed() const;

    // Members are ordered by prefix, then by number.
    std::string at(uint64_t index) const;
    std::optional<uint64_t> index_of(std::string_view name) const;
    std::vector<std::string> names() const;

    bool operator==(const NodeSet&) const = default;

private:
    // Names with one prefix and one count of trailing digits. A name without digits is number 0 of width 0.
    using Family = std::pair<std::string, int>;
    static std::pair<Family, uint32_t> dissect(std::string_view name);

    std::map<Family, RangeSet> families_;

public:
    PW_FIELDS(families_)
};

}  // namespace pmix_watch
