// What has to outlast a requeue: the run's output, and the count of requeues.
#pragma once

#include "record/job_plan.h"
#include "slurm/jobs.h"

namespace pmix_watch::worker {

// Chooses the names under which the job's output will be kept. Returns a file that could not be, if any.
std::optional<std::string> plan_to_keep_output(const slurm::WholeJob& job, JobPlan& plan);
void set_output_aside(const JobPlan& plan);
void put_output_back(const JobPlan& plan);

// Chooses the ledger, and counts what it has. Where none can be kept, every restart counts.
void count_own_requeues(const slurm::WholeJob& job, const std::string& report_dir, JobPlan& plan);
void enter_requeue(const JobPlan& plan);

}  // namespace pmix_watch::worker
