// The calls that read and change a whole job, with the calling user's rights. They block, as those of api.h
// do.
#pragma once

#include <cstdint>
#include <map>
#include <optional>
#include <set>
#include <string>
#include <vector>

namespace pmix_watch::slurm {

struct Component {
    std::string address;  // that means this alone: 4711, 4711_3 or 4711+1
    std::string partition;
    std::string nodes, required_nodes, excluded_nodes;
    bool needs_features = false;
    bool has_reservation = false;
    bool is_contiguous = false;
};

struct WholeJob {
    uint32_t leader = 0;      // of a heterogeneous job, or else the job itself
    bool is_running = false;  // and Slurm has not begun to end it
    bool is_pending = false;
    bool has_failed = false;
    bool is_batch = false;
    bool can_requeue = false;
    uint32_t restarts = 0;
    std::string work_dir;
    std::set<std::string> output_files;  // of the batch script
    std::string comment, admin_comment;
    std::vector<Component> components;  // the leader first
};
std::optional<WholeJob> whole_job(uint32_t job);

struct Node {
    std::string name;
    uint64_t cpus = 0, memory = 0;
    std::string gres, features;
    bool is_usable = false;
};
std::vector<Node> all_nodes();
std::map<std::string, std::string> nodes_by_partition();
// Of each reservation, present or future. Nothing if the controller does not answer.
std::optional<std::vector<std::string>> reserved_nodes();

struct Refusal {
    std::string text;
    bool is_final = false;  // or else it is worth another try
};
// As the script would end after a killed command, or else as if it had been killed itself.
std::optional<Refusal> fail_job(const WholeJob& job, bool with_exit_code);
std::optional<Refusal> requeue(uint32_t leader);  // only if it runs

// Each returns an error's text, or nothing on success.
std::optional<std::string> set_excluded_nodes(const std::string& address, std::string nodes);
std::optional<std::string> set_comment(const std::string& address, std::string text, bool is_admins);

// Whether slurmctld takes the caller for the job's owner or for an operator.
bool may_inspect(uint32_t job);
// With the uids of their owners. Nothing if the controller does not answer.
std::optional<std::vector<std::pair<uint32_t, uint32_t>>> running_jobs();

}  // namespace pmix_watch::slurm
