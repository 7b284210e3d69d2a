// Runs the probe as a watched step, and gathers what it and its monitor said.
#pragma once

#include "cli/check/reports.h"
#include "cli/commands/commands.h"

namespace pmix_watch::cli {

struct Trial {
    NodeSet nodes;    // that should have answered
    Reports reports;  // from those that did
    std::string srun_errors;
    bool step_succeeded = false;
    bool got_no_nodes = false;
    std::optional<Record> record;
    std::string record_place;  // where it was, or should have been
};

bool srun_has_option();
Trial run_trial(const CheckOptions& options, bool srun_has_option);

}  // namespace pmix_watch::cli
