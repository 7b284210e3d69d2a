// Runs the probe as a watched step, and gathers what it and its monitor said.
#pragma once

#include "cli/base/system.h"
#include "cli/check/reports.h"
#include "cli/commands/commands.h"

namespace pmix_watch::cli {

struct Trial {
    NodeSet nodes;    // that should have answered
    Reports reports;  // from those that did
    std::string srun_errors;
    bool step_succeeded = false;
    bool tries_hook = false;
    bool got_no_nodes = false;
    std::optional<Record> record;
    std::string record_place;  // where it was, or should have been
};

std::chrono::seconds duration_option(std::string_view option, const std::string& text);
std::string helper_path(std::string_view name);
bool got_no_nodes(const Output& srun);
// Waits for the last record of "JOB.STEP", and removes it unless somebody will want it.
std::optional<Record> take_record(const std::string& report_dir, const std::string& step,
                                  bool is_wanted_later(const Record&), Millis more_time = {});

bool srun_has_option();
Trial run_trial(const CheckOptions& options, bool srun_has_option);

}  // namespace pmix_watch::cli
