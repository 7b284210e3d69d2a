// What is wrong on which nodes, and the lines that say so.
#pragma once

#include <functional>

#include "cli/check/results.h"

namespace pmix_watch::cli {

using Grade = Result::Grade;
using Problems = std::map<std::string, NodeSet>;  // with the nodes that have each

// One failing line for each problem, or else one line that passes. Without `if_none`, there is then no line.
Results graded(std::string_view subject, const Problems& problems, const std::string& remedy,
               std::string if_none = "");
Results joined(const std::vector<Results>& parts);

// `problem_of` gives a node's problem, or nothing.
Problems problems_of(const Trial& trial, const std::function<std::string(const NodeReport&)>& problem_of);
Problems problems_under(const Trial& trial, const char* key);
Problems findings_of(const Record& record, Code code);

}  // namespace pmix_watch::cli
