// From a trial to its lines of pass and fail.
#pragma once

#include "cli/base/site.h"
#include "cli/check/trial.h"

namespace pmix_watch::cli {

struct Result {
    enum class Grade : uint8_t { pass, fail, skip };
    Grade grade = Grade::pass;
    std::string_view subject;
    std::string text;
    std::string remedy;
};
using Results = std::vector<Result>;

Results judge_this_host(const Site& site, const std::string& plugin_problem, bool srun_has_option);
Results judge_trial(const Trial& trial);

// Each node's PMIx calls in milliseconds, the slowest nodes first.
std::string times_table(const Reports& reports, size_t most_nodes);

}  // namespace pmix_watch::cli
