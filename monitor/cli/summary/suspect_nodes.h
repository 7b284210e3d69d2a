// Finds the nodes that hold suspects more often than chance explains.
#pragma once

#include <map>
#include <string>
#include <unordered_map>
#include <vector>

#include "record/record.h"

namespace pmix_watch::cli {

struct SuspectNode {
    std::string name;
    uint64_t steps = 0;      // that ran on it and named a suspect
    uint64_t suspected = 0;  // of those, with a suspect on it
    double expected = 0;     // if suspects fell on each step's nodes at random
    uint64_t users = 0;
    double chance = 1;  // of as many or more
};

class SuspectNodes {
public:
    void add(const NodeSet& nodes, const NodeSet& suspects, const std::string& user);
    std::vector<SuspectNode> unusual() const;  // the least likely first

private:
    struct Count {
        uint64_t steps = 0;
        double expected = 0;
        std::map<std::string, uint64_t> suspected_by_user;
    };
    std::unordered_map<std::string, Count> counts_;
};

}  // namespace pmix_watch::cli
