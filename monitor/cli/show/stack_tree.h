// The groups' stacks merged from main() inwards, so that one sees where the ranks part ways.
#pragma once

#include <string>
#include <vector>

#include "record/record.h"

namespace pmix_watch::cli {

struct StackLine {
    std::string branches;   // the lines that tie it to its caller
    std::string text;       // a function, or at a leaf what the ranks do there
    std::string called_at;  // in its caller's source
    std::string ranks;      // empty where they are the same as its caller's
    const Group* leaf = nullptr;
};

// Empty if no group has a stack.
std::vector<StackLine> stack_tree(const std::vector<Group>& groups);

}  // namespace pmix_watch::cli
