// The requests that concern the whole job. `job` is always the one that SPANK named.
#pragma once

#include "record/job_plan.h"

namespace pmix_watch::worker {

struct PlanRequeue {                       // as root, since a site may hide its nodes from users
    using Reply = std::optional<JobPlan>;  // nothing if slurmctld does not answer
    uint32_t job = 0;
    uint32_t most_requeues = 0;
    NodeSet to_avoid;
    PW_FIELDS(job, most_requeues, to_avoid)
};

struct EndJob {
    using Reply = std::optional<JobAction>;  // what was done; nothing if it is worth another try
    uint32_t job = 0;
    JobPlan plan;
    PW_FIELDS(job, plan)
};

struct AddComment {
    using Reply = std::optional<std::string>;  // an error
    uint32_t job = 0;
    std::string line;
    bool is_admins = false;
    PW_FIELDS(job, line, is_admins)
};

struct TakeRequeueNote {
    using Reply = std::string;
    uint32_t job = 0;  // by which its records go
    std::string directory;
    bool is_report_dir = false;
    PW_FIELDS(job, directory, is_report_dir)
};

struct MayInspect {  // as whoever asks
    using Reply = bool;
    uint32_t job = 0;
    PW_FIELDS(job)
};

}  // namespace pmix_watch::worker
