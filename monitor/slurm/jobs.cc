#include "slurm/jobs.h"

#include <sys/wait.h>

#include <csignal>
#include <cstdio>
#include <memory>
#include <span>

#include "slurm/calls.h"

namespace pmix_watch::slurm {
namespace {

// A bare id may mean all of an array's tasks, or all components.
std::string address_of_entry(const slurm_job_info_t& info) {
    if (info.het_job_id != 0)
        return std::to_string(info.het_job_id) + '+' + std::to_string(info.het_job_offset);
    if (info.array_job_id != 0)
        return std::to_string(info.array_job_id) + '_' + std::to_string(info.array_task_id);
    return std::to_string(info.job_id);
}

int complete_job(auto id, uint32_t status) {
    if constexpr (requires { slurm_complete_job(&id, status); })
        return slurm_complete_job(&id, status);
    else
        return slurm_complete_job(id.job_id, status);
}

std::optional<std::string> update(std::string address, auto change) {
    initialize();
    job_desc_msg_t request;
    slurm_init_job_desc_msg(&request);
    request.job_id_str = address.data();
    change(request);
    job_array_resp_msg_t* by_task = nullptr;
    auto error = error_of(slurm_update_job2(&request, &by_task));
    if (by_task != nullptr && by_task->job_array_count > 0 && by_task->error_code[0] != SLURM_SUCCESS)
        error = slurm_strerror(static_cast<int>(by_task->error_code[0]));
    slurm_free_job_array_resp(by_task);
    return error;
}

std::optional<Refusal> refusal_of(int result) {
    if (result == SLURM_SUCCESS) return std::nullopt;
    const int error = errno;
    return Refusal{slurm_strerror(error), error == ESLURM_DISABLED || error == ESLURM_BATCH_ONLY ||
                                              error == ESLURM_ACCESS_DENIED ||
                                              error == ESLURM_USER_ID_MISSING};
}

}  // namespace

std::optional<WholeJob> whole_job(uint32_t job) {
    WholeJob whole{.leader = job};
    Jobs jobs = load_job(job);
    for (const slurm_job_info_t& info : entries_of(jobs))
        if (info.job_id == job && info.het_job_id != 0) whole.leader = info.het_job_id;
    if (whole.leader != job) jobs = load_job(whole.leader);

    for (const slurm_job_info_t& info : entries_of(jobs)) {
        if (info.job_id != whole.leader && info.het_job_id != whole.leader) continue;
        const bool leads = info.job_id == whole.leader;
        whole.components.insert(
            leads ? whole.components.begin() : whole.components.end(),
            {address_of_entry(info), text_of(info.partition), text_of(info.nodes), text_of(info.req_nodes),
             text_of(info.exc_nodes), !text_of(info.features).empty(), !text_of(info.resv_name).empty(),
             info.contiguous == 1});
        if (!leads) continue;
        const uint32_t base = info.job_state & JOB_STATE_BASE;
        whole.is_running = (base == JOB_RUNNING || base == JOB_SUSPENDED) && outside_end_of(info).empty();
        whole.has_failed = base == JOB_FAILED;
        whole.is_batch = info.batch_flag != 0;
        whole.work_dir = text_of(info.work_dir);
        whole.output_files = {batch_file(info, info.std_out)};
        if (!text_of(info.std_err).empty()) whole.output_files.insert(batch_file(info, info.std_err));
        whole.is_pending = base == JOB_PENDING;
        whole.can_requeue = whole.is_batch && info.requeue != 0;
        whole.restarts = info.restart_cnt;
        whole.comment = text_of(info.comment);
        whole.admin_comment = text_of(info.admin_comment);
    }
    return whole.components.empty() ? std::nullopt : std::optional(whole);
}

std::vector<Node> all_nodes() {
    initialize();
    node_info_msg_t* reply = nullptr;
    if (slurm_load_node(0, &reply, SHOW_ALL) != SLURM_SUCCESS) return {};
    std::vector<Node> nodes;
    for (const node_info_t& info : std::span(reply->node_array, reply->record_count)) {
        const uint32_t base = info.node_state & NODE_STATE_BASE;
        const bool is_usable =
            (base == NODE_STATE_IDLE || base == NODE_STATE_ALLOCATED || base == NODE_STATE_MIXED) &&
            (info.node_state & (NODE_STATE_DRAIN | NODE_STATE_FAIL | NODE_STATE_NO_RESPOND)) == 0;
        nodes.push_back({text_of(info.name), info.cpus, info.real_memory, text_of(info.gres),
                         text_of(info.features), is_usable});
    }
    slurm_free_node_info_msg(reply);
    return nodes;
}

std::map<std::string, std::string> nodes_by_partition() {
    initialize();
    partition_info_msg_t* reply = nullptr;
    if (slurm_load_partitions(0, &reply, SHOW_ALL) != SLURM_SUCCESS) return {};
    std::map<std::string, std::string> nodes;
    for (const partition_info_t& info : std::span(reply->partition_array, reply->record_count))
        nodes[text_of(info.name)] = text_of(info.nodes);
    slurm_free_partition_info_msg(reply);
    return nodes;
}

std::optional<std::vector<std::string>> reserved_nodes() {
    initialize();
    reserve_info_msg_t* reply = nullptr;
    if (slurm_load_reservations(0, &reply) != SLURM_SUCCESS) return std::nullopt;
    std::vector<std::string> nodes;
    for (const reserve_info_t& info : std::span(reply->reservation_array, reply->record_count))
        nodes.push_back(text_of(info.node_list));
    slurm_free_reservation_info_msg(reply);
    return nodes;
}

std::optional<Refusal> fail_job(const WholeJob& job, bool with_exit_code) {
    initialize();
    // Slurm requeues a job with --requeue=expedite whenever it ends with an exit code.
#ifdef EXPEDITED_REQUEUE
    for (const slurm_job_info_t& info : entries_of(load_job(job.leader)))
        with_exit_code &= (info.bitflags & EXPEDITED_REQUEUE) == 0;
#endif
    const uint32_t status = with_exit_code ? W_EXITCODE(128 + SIGKILL, 0) : W_EXITCODE(0, SIGKILL);
    return refusal_of(complete_job(id_of(job.leader), status));
}

std::optional<Refusal> requeue(uint32_t leader) {
    initialize();
    return refusal_of(slurm_requeue(JobArgument{leader}, JOB_RUNNING));
}

std::optional<std::string> set_excluded_nodes(const std::string& address, std::string nodes) {
    return update(address, [&](job_desc_msg_t& request) { request.exc_nodes = nodes.data(); });
}

std::optional<std::string> set_comment(const std::string& address, std::string text, bool is_admins) {
    return update(address, [&](job_desc_msg_t& request) {
        (is_admins ? request.admin_comment : request.comment) = text.data();
    });
}

// No call tells a user's level without slurmdbd, but this one is for the owner and operators alone.
bool may_inspect(uint32_t job) {
    initialize();
    const std::unique_ptr<FILE, int (*)(FILE*)> nowhere(fopen("/dev/null", "we"), fclose);
    return nowhere && (slurm_job_batch_script(nowhere.get(), JobArgument{job}) == SLURM_SUCCESS ||
                       errno == ESLURM_JOB_SCRIPT_MISSING);
}

std::optional<std::vector<std::pair<uint32_t, uint32_t>>> running_jobs() {
    initialize();
    job_info_msg_t* reply = nullptr;
    if (slurm_load_jobs(0, &reply, SHOW_ALL) != SLURM_SUCCESS) return std::nullopt;
    const Jobs jobs(reply, slurm_free_job_info_msg);
    std::vector<std::pair<uint32_t, uint32_t>> running;
    for (const slurm_job_info_t& info : entries_of(jobs))
        if ((info.job_state & JOB_STATE_BASE) == JOB_RUNNING) running.emplace_back(info.job_id, info.user_id);
    return running;
}

}  // namespace pmix_watch::slurm
