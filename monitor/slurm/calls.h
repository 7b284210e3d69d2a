// What the files of this folder share in calling libslurm.
#pragma once

#include <slurm/slurm.h>
#include <slurm/slurm_errno.h>

#include <cerrno>
#include <memory>
#include <mutex>
#include <optional>
#include <span>
#include <string>

namespace pmix_watch::slurm {

// Reading slurm.conf takes milliseconds, which a step that sends nothing should not pay.
inline void initialize() {
    static std::once_flag once;
    std::call_once(once, [] { slurm_init(nullptr); });
}

inline std::optional<std::string> error_of(int result) {
    if (result == SLURM_SUCCESS) return std::nullopt;
    return slurm_strerror(errno);
}

inline slurm_step_id_t id_of(uint32_t job, uint32_t step = NO_VAL) {
    slurm_step_id_t id{};
    id.job_id = job;
    id.step_id = step;
    id.step_het_comp = NO_VAL;
    return id;
}

// Slurm's releases declare these calls in different ways. Each takes the form that the header has; `auto`
// makes it a template, in which the other forms need not compile.

struct JobArgument {
    uint32_t job;
    operator uint32_t() const { return job; }
    operator slurm_step_id_t() const { return id_of(job); }
};

using Jobs = std::unique_ptr<job_info_msg_t, void (*)(job_info_msg_t*)>;

inline Jobs load_job(uint32_t job) {
    initialize();
    job_info_msg_t* reply = nullptr;
    const bool loaded = slurm_load_job(&reply, JobArgument{job}, SHOW_ALL) == SLURM_SUCCESS;
    return {loaded ? reply : nullptr, slurm_free_job_info_msg};
}

inline std::span<slurm_job_info_t> entries_of(const Jobs& jobs) {
    return jobs ? std::span(jobs->job_array, jobs->record_count) : std::span<slurm_job_info_t>();
}

inline std::string text_of(const char* text) {
    return text != nullptr ? text : "";
}

// The path of a batch job's file, for the pattern in its std_out or std_err.
std::string batch_file(const slurm_job_info_t& info, const char* pattern);
// cancel, time_limit, preemption, node_failure or requeue; empty if nothing outside has ended the job.
std::string outside_end_of(const slurm_job_info_t& info);

}  // namespace pmix_watch::slurm
