// The fields that `list` can print. Those that sacct has too keep its names and forms.
#pragma once

#include <span>
#include <string>
#include <vector>

#include "record/record.h"

namespace pmix_watch::cli {

struct Column {
    std::string_view name;
    std::string_view json_key;
    std::string (*value)(const Record&);
    bool is_number = false;
    size_t width = 0;  // as the user fixed it; 0 fits the contents
};

inline constexpr std::string_view usual_columns =
    "JobID,User,JobName,End,Elapsed,NTasks,Verdict,Action,Cause,Suspects,SuspectNodes,JobAction,Restarts";
inline constexpr std::string_view columns_at_a_limit =
    "JobID,User,JobName,End,Verdict,Action,Longest,LongestKind,LongestCause,LongestSuspects,JobAction,"
    "Restarts";

std::span<const Column> all_columns();

// Names in any case, each with an optional %WIDTH, or ALL.
std::vector<Column> parse_columns(const std::vector<std::string>& format);

}  // namespace pmix_watch::cli
