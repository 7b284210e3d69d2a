// Every call into libslurm, and with that every difference between Slurm's releases.
// All of these block on the network: never call one on the loop.
#pragma once

#include <cstdint>
#include <ctime>
#include <optional>
#include <string>
#include <string_view>
#include <vector>

#include "slurm/step_id.h"

namespace pmix_watch::slurm {

// Has the node's slurmd write `bytes` to a Unix socket there, as the calling user. True does not mean read.
bool forward(const std::string& node, const std::string& socket_path, std::string_view bytes);

// The address at which this machine would reach the node's slurmd, and a way to correct it for this process.
std::string address_of(const std::string& node);
void use_address(const std::string& node, const std::string& address);

// Both return an error's text, or nothing on success.
std::optional<std::string> kill_step(uint32_t job, uint32_t step);
std::optional<std::string> notify_job(uint32_t job, std::string text);

struct JobState {
    uint32_t uid = 0;
    bool running = false;
    std::string ended_by;  // from outside: cancel, time_limit, preemption, node_failure or requeue
    std::optional<time_t> ended_at, time_limit_at;
    std::string partition, qos, account;
    std::string excluded_nodes;
    std::string output_file;  // of a batch job
};
std::optional<JobState> job_state(uint32_t job);

struct RunningStep {
    uint32_t step = 0;
    std::string nodes;
};
// Nothing if the controller does not answer; empty if the job has no steps or is unknown.
std::optional<std::vector<RunningStep>> running_steps(uint32_t job);
// False also where Slurm gives no answer.
bool step_is_over(uint32_t job, uint32_t step);
bool job_is_over(uint32_t job);

// Before 23.02.2, mpi/pmix mixes up the nodes of a heterogeneous step whose components are not in sorted
// order.
bool confuses_unsorted_components(const std::string& version);

// The file that libslurm has read, and its PlugStackConfig.
std::pair<std::string, std::string> configuration_paths();

struct Configuration {
    // On which this site lets its compute nodes call a login node back, if it restricts them.
    std::optional<std::pair<uint16_t, uint16_t>> callback_ports;
    bool appends_output = false;
    bool places_in_blocks = false;
    std::vector<std::string> requeuing_exit_codes;  // as ranges
};
std::optional<Configuration> configuration();

}  // namespace pmix_watch::slurm
