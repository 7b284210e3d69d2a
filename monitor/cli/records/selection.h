// Which records a command covers, in the words of sacct's options.
#pragma once

#include <string>
#include <vector>

#include "cli/records/job_spec.h"

namespace pmix_watch::cli {

// As typed. Each list may hold commas.
struct SelectionOptions {
    std::string dir;
    std::vector<std::string> jobs;
    std::vector<std::string> users;
    bool all_users = false;
    std::string start;
    std::string end;
    std::vector<std::string> nodes;
    std::vector<std::string> partitions;
    std::vector<std::string> verdicts;
    bool limit_reached = false;
};

struct Selection {
    std::vector<JobSpec> jobs;
    std::vector<std::string> users;  // empty for all
    std::optional<WallTime> start;
    std::optional<WallTime> end;
    NodeSet nodes;
    std::vector<std::string> partitions;
    std::vector<Verdict> verdicts;
    bool limit_reached = false;

    // `usual_start` holds unless a start, an end or jobs are given.
    static Selection from(const SelectionOptions& options, std::string_view usual_start);
    bool matches(const Record& record) const;
};

// Splits at commas and spaces outside brackets.
std::vector<std::string> list_items(const std::vector<std::string>& lists);

inline WallTime last_seen(const Record& record) {
    return record.ended_at.value_or(record.updated_at);
}

}  // namespace pmix_watch::cli
