// Groups of ranks in words, as the message and `pmix-watch show` both put them.
#pragma once

#include <array>
#include <string>
#include <vector>

#include "record/record.h"

namespace pmix_watch {

std::string describe_ranks(const Who& who);                  // "rank 37", "ranks 0-36,38-127"
std::string describe_condition(const Condition& condition);  // "waiting in MPI_Allreduce"
std::string describe_function(const Frame& frame);           // "wait_for_licence()", "solver+0x1234"
// The innermost frame with a line: a library's frames have none. Nothing if the stack is empty.
const Frame* own_frame(const std::vector<Frame>& stack);
std::string describe_line(const Frame& frame);  // "licence.c:40", or empty

// One aligned line for each group: ranks, nodes, what they do, and where in the source.
std::vector<std::string> group_table(const std::vector<Group>& groups);

using Row = std::array<std::string, 4>;
std::vector<std::string> aligned(const std::vector<Row>& rows);

}  // namespace pmix_watch
