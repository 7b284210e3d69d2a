// The requests that concern the whole job. `job` is always the one that SPANK named.
#pragma once

#include "record/job_plan.h"

namespace pmix_watch::worker {

// The nodes on which a requeued job could start.
struct Inventory {
    struct Kind {
        uint64_t cpus = 0, memory = 0;
        std::string gres, features;
        NodeSet nodes;
        PW_FIELDS(cpus, memory, gres, features, nodes)
    };
    std::vector<Kind> kinds;
    NodeSet available;  // up, and in no reservation
    std::map<std::string, NodeSet> partitions;
    PW_FIELDS(kinds, available, partitions)
};

struct ListNodes {  // as root, since a site may hide its nodes from users; it reads nothing of a job's
    using Reply = Inventory;
};

struct PlanEnd {
    using Reply = std::optional<JobPlan>;  // nothing if slurmctld does not answer
    uint32_t job = 0;
    std::optional<uint32_t> most_requeues;  // if it is to be requeued at all
    std::string report_dir;
    std::string open_mode;  // as sbatch has left it in the environment
    NodeSet to_avoid;
    Inventory inventory;
    PW_FIELDS(job, most_requeues, report_dir, open_mode, to_avoid, inventory)
};

enum class JobEnd : uint8_t {
    failed,
    requeued,
    by_others,  // Slurm, its owner or another of its launches was first
    refused,    // and it still runs
};

struct EndJob {
    using Reply = std::optional<JobEnd>;  // nothing if it is worth another try
    uint32_t job = 0;
    JobPlan plan;
    bool is_retry = false;  // so an earlier try may have worked unseen
    PW_FIELDS(job, plan, is_retry)
};

struct AddComment {
    struct Reply {
        bool was_answered = false;
        std::optional<std::string> error;
        PW_FIELDS(was_answered, error)
    };
    uint32_t job = 0;
    std::string line;
    bool is_admins = false;
    std::string in_place_of;  // the line of the last try, which may have been set
    PW_FIELDS(job, line, is_admins, in_place_of)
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
