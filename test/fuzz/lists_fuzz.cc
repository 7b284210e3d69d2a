// Host lists and rank lists.
#include "model/node_set.h"
#include "target.h"

namespace pmix_watch {

void fuzz(std::string_view input) {
    if (const auto ranks = RangeSet::parse(input)) {
        expect(ranks->well_formed(), "ranges are in order");
        expect(RangeSet::parse(ranks->text()) == ranks, "a rank list reads back");
        expect(RangeSet(0, UINT32_MAX).without(*ranks).size() + ranks->size() == uint64_t{1} << 32,
               "a set and its complement hold every number");
    }
    if (const auto nodes = NodeSet::parse(input); nodes && !nodes->empty()) {
        expect(decode<NodeSet>(encode(*nodes)) == nodes, "a host list can be sent");
        expect(NodeSet::parse(nodes->text()) == nodes, "a host list reads back");
        const uint64_t last = nodes->size() - 1;
        expect(nodes->index_of(nodes->at(last)) == last, "a node is found at its place");
    }
}

std::vector<std::string> seeds() {
    return {"0-36,38-127,4294967295", "n[1-4,9-10],gpu[08-11],login", "r[1-2]n[1,3]-ib,n1234567890"};
}

}  // namespace pmix_watch
