// The health record of one launch. docs/dev/record.md describes each field.
#pragma once

#include <chrono>
#include <map>
#include <optional>
#include <string>
#include <vector>

#include "model/verdict.h"

namespace pmix_watch {

inline constexpr int record_schema_version = 1;

inline WallTime wall_time_now() {
    return std::chrono::time_point_cast<Millis>(std::chrono::system_clock::now());
}

struct RecordId {
    uint32_t job = 0;
    std::string step;     // "0", "batch", "interactive"
    uint32_t launch = 0;  // 0 for the first in its Slurm step

    std::string text() const;  // "4711.0", "4711.batch.1"
    PW_FIELDS(job, step, launch)
};

struct Group {
    Who who;
    Condition condition;
    PW_FIELDS(who, condition)
};

struct ExitGroup {
    Who who;
    Exit exit;
    PW_FIELDS(who, exit)
};

struct Fraction {
    uint32_t thousandths = 0;
    PW_FIELDS(thousandths)
};

struct WaitingShare {
    Who who;
    uint64_t samples = 0;
    Fraction waiting;
    PW_FIELDS(who, samples, waiting)
};

struct BalanceReport {
    uint64_t samples = 0;
    Fraction waiting, lost;
    std::string cannot_tell;
    std::vector<std::string> message;
    std::vector<WaitingShare> ranks, nodes;  // those that wait least come first
    PW_FIELDS(samples, waiting, lost, cannot_tell, message, ranks, nodes)
};

struct Record {
    RecordId id;
    uint32_t restart_count = 0;
    std::optional<std::pair<uint32_t, uint32_t>> array;  // job and task
    std::string cluster;
    std::string partition;
    std::string account;
    std::string qos;
    std::string job_name;
    std::string work_dir;
    std::string output_file;     // asked only after trouble
    std::string excluded_nodes;  // likewise, or after a requeue
    std::string user;
    uint32_t uid = 0;
    std::string command;
    Launcher launcher = Launcher::srun;
    std::string runtime;  // once it has been seen
    std::string nodes;
    uint64_t node_count = 0;
    uint64_t rank_count = 0;
    std::map<std::string, std::string> placement;  // ranks by node; empty for very large launches

    WallTime started_at;
    WallTime updated_at;
    std::optional<WallTime> ended_at;
    std::optional<WallTime> time_limit_at;  // when Slurm would have ended the job; asked only after trouble

    Verdict verdict = Verdict::running;
    ActionTaken action = ActionTaken::none;
    JobAction job_action = JobAction::none;
    std::string ended_by;                  // what Slurm says ended the job from outside; see slurm::JobState
    std::optional<Millis> since_progress;  // only in an answer to `status`
    std::optional<Stall> stall;
    std::vector<Stall> past_stalls;  // the latest of those that ended by themselves
    uint64_t past_stall_count = 0;
    std::optional<StallLengths> longest_passed;   // of the stalls after which it went on
    std::optional<StallLengths> longest_unended;  // of the one that holds, or in which it ended
    Who suspects;
    std::vector<Group> groups;  // suspects first
    bool stacks_cut = false;
    std::vector<Finding> findings;  // the leading one first
    std::string missing_nodes;
    std::vector<ExitGroup> exits;
    Wireup wireup;
    std::optional<BalanceReport> balance;

    std::map<std::string, std::string> settings;
    std::map<std::string, std::string> versions;
    std::vector<std::string> message;  // the last that the user was sent, which may not have arrived

    std::string step_name() const;  // as squeue shows it: "4711.0", "4711_3.0", "4711.batch.1"
    PW_FIELDS(id, restart_count, array, cluster, partition, job_name, user, uid, command, launcher, runtime,
              nodes, node_count, rank_count, placement, started_at, updated_at, ended_at, time_limit_at,
              verdict, action, ended_by, since_progress, stall, past_stalls, past_stall_count, suspects,
              groups, stacks_cut, findings, missing_nodes, exits, wireup, settings, versions, message,
              account, qos, work_dir, output_file, excluded_nodes, job_action, longest_passed,
              longest_unended, balance)
};

}  // namespace pmix_watch
