// The site's policy file: settings by partition, QOS, account or user.
#pragma once

#include <map>

#include "settings/items.h"

namespace pmix_watch {

// A job's value for each of partition, qos, account and user.
using PolicyKeys = std::map<std::string, std::string>;

struct PolicyLine {
    size_t number = 0;
    std::map<std::string, std::vector<std::string>> names;  // by key; a job must have one of each
    std::vector<Item> settings;

    std::string text() const;
};

struct Policy {
    std::vector<PolicyLine> lines;
    std::vector<std::string> errors;  // each names its line, whose good settings still apply
    bool was_read = true;

    bool needs_slurm() const;  // for a key other than the user
    Policy for_job(const PolicyKeys& job) const;
};

Policy parse_policy(std::string_view text, const std::string& path);
Policy read_policy(const std::string& path);

}  // namespace pmix_watch
