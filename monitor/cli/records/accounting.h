#pragma once

#include <string>
#include <vector>

#include "cli/records/job_spec.h"

namespace pmix_watch::cli {

// A line of sacct's, for a job or a step.
struct AccountingLine {
    JobSpec raw_id;
    std::string user;  // empty for a step, or if it is not known
    std::string state;
    std::string exit_code;
    std::string work_dir;
};
using Accounting = std::vector<AccountingLine>;

// Empty on a cluster without accounting, or when it does not answer soon.
Accounting ask_accounting(const JobSpec& job);

// "step CANCELLED, exit code 0:9; job FAILED, exit code 1:0", or empty.
std::string describe_accounting(const Accounting& accounting, const Record& record);

// For a job that the controller still knows; else empty. It runs squeue, since libslurm has no deadline and
// ends a process whose slurm.conf is missing or bad.
std::string ask_controller(const JobSpec& job, std::string_view squeue_format);

}  // namespace pmix_watch::cli
