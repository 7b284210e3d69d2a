#include "slurm/api.h"

#include <netdb.h>
#include <slurm/slurm.h>
#include <slurm/slurm_errno.h>

#include <algorithm>
#include <array>
#include <cerrno>
#include <csignal>
#include <mutex>

#include "base/files.h"
#include "base/text.h"
#include "slurm/calls.h"
#include "slurm/file_names.h"

// libslurm exports these, but declares them only in private headers.
extern "C" {
int slurm_forward_data(char** nodelist, char* address, uint32_t len, const char* data);
int slurm_conf_get_addr(const char* node_name, slurm_addr_t* address, uint16_t flags);
void slurm_reset_alias(char* node_name, char* node_addr, char* node_hostname);
extern slurm_conf_t slurm_conf;
}

namespace pmix_watch::slurm {
namespace {

static_assert(no_value == NO_VAL && extern_step == SLURM_EXTERN_CONT && batch_step == SLURM_BATCH_SCRIPT &&
              interactive_step == SLURM_INTERACTIVE_STEP);

// A limit beyond this is one of the values that stand for none, or was worked out from one.
constexpr uint32_t minutes_in_a_century = 100 * 365 * 24 * 60;

int kill_job_step(auto id) {
    if constexpr (requires { slurm_kill_job_step(&id, SIGKILL, 0); })
        return slurm_kill_job_step(&id, SIGKILL, 0);
    else if constexpr (requires { slurm_kill_job_step(id.job_id, id.step_id, SIGKILL, 0); })
        return slurm_kill_job_step(id.job_id, id.step_id, SIGKILL, 0);
    else
        return slurm_kill_job_step(id.job_id, id.step_id, SIGKILL);
}

int get_job_steps(auto id, job_step_info_response_msg_t** reply) {
    if constexpr (requires { slurm_get_job_steps(&id, reply, SHOW_ALL); })
        return slurm_get_job_steps(&id, reply, SHOW_ALL);
    else
        return slurm_get_job_steps(0, id.job_id, id.step_id, reply, SHOW_ALL);
}

void free_configuration(auto* configuration) {
    if constexpr (requires { slurm_free_conf(configuration); })
        slurm_free_conf(configuration);
    else
        slurm_free_ctl_conf(configuration);
}

// A dynamic node is not in slurm.conf, and only the controller has its address.
bool look_up(std::string node, slurm_addr_t& address) {
    if (slurm_conf_get_addr(node.c_str(), &address, 0) == SLURM_SUCCESS) return true;
    node_info_msg_t* reply = nullptr;
    if (slurm_load_node_single(&reply, node.data(), SHOW_ALL) != SLURM_SUCCESS) return false;
    if (reply->record_count == 1 && reply->node_array->node_addr != nullptr)
        slurm_reset_alias(node.data(), reply->node_array->node_addr, reply->node_array->node_hostname);
    slurm_free_node_info_msg(reply);
    return slurm_conf_get_addr(node.c_str(), &address, 0) == SLURM_SUCCESS;
}

}  // namespace

std::string outside_end_of(const slurm_job_info_t& info) {
    switch (info.job_state & JOB_STATE_BASE) {
        case JOB_CANCELLED: return "cancel";
        case JOB_TIMEOUT:
        case JOB_DEADLINE: return "time_limit";
        case JOB_PREEMPTED: return "preemption";
        case JOB_NODE_FAIL:
        case JOB_BOOT_FAIL: return "node_failure";
        case JOB_PENDING: return "requeue";
        // In its GraceTime a job has had its SIGTERM, and still runs.
        case JOB_RUNNING: return info.preempt_time != 0 ? "preemption" : "";
        default: return "";
    }
}

std::string batch_file(const slurm_job_info_t& info, const char* pattern) {
    if (info.batch_flag == 0) return "";
    const bool is_task = info.array_task_id != NO_VAL;
    const std::string job = std::to_string(info.job_id);
    const std::string_view usual = is_task ? "slurm-%A_%a.out" : "slurm-%j.out";
    const std::string name = expand_file_name(text_of(pattern).empty() ? usual : pattern,
                                              {{'A', is_task ? std::to_string(info.array_job_id) : job},
                                               {'a', std::to_string(info.array_task_id)},
                                               {'b', std::to_string(info.array_task_id % 10)},
                                               {'J', job},
                                               {'j', job},
                                               {'N', text_of(info.batch_host)},
                                               {'n', "0"},
                                               {'r', std::to_string(info.restart_cnt)},
                                               {'s', "batch"},
                                               {'t', "0"},
                                               {'u', user_name(info.user_id)},
                                               {'x', text_of(info.name)}});
    return name.empty() || name.starts_with('/') ? name : text_of(info.work_dir) + '/' + name;
}

bool forward(const std::string& node, const std::string& socket_path, std::string_view bytes) {
    initialize();
    if (slurm_addr_t address{}; !look_up(node, address)) return false;
    // With several nodes libslurm would free this list itself; with one it leaves it alone.
    std::string list = node;
    std::string path = socket_path;
    char* list_pointer = list.data();
    return slurm_forward_data(&list_pointer, path.data(), static_cast<uint32_t>(bytes.size()),
                              bytes.data()) == SLURM_SUCCESS;
}

std::string address_of(const std::string& node) {
    initialize();
    slurm_addr_t address{};
    char text[NI_MAXHOST];
    if (!look_up(node, address) || getnameinfo(reinterpret_cast<sockaddr*>(&address), sizeof address, text,
                                               sizeof text, nullptr, 0, NI_NUMERICHOST) != 0)
        return {};
    return text;
}

void use_address(const std::string& node, const std::string& address) {
    initialize();
    slurm_reset_alias(std::string(node).data(), std::string(address).data(), nullptr);
}

std::optional<std::string> kill_step(uint32_t job, uint32_t step) {
    initialize();
    return error_of(kill_job_step(id_of(job, step)));
}

std::optional<std::string> notify_job(uint32_t job, std::string text) {
    initialize();
    return error_of(slurm_notify_job(JobArgument{job}, text.data()));
}

std::optional<JobState> job_state(uint32_t job) {
    const Jobs jobs = load_job(job);
    std::optional<JobState> state;
    // The id of an array's last task also brings up its siblings.
    for (slurm_job_info_t& info : entries_of(jobs)) {
        if (info.job_id != job) continue;
        const uint32_t base = info.job_state & JOB_STATE_BASE;
        state.emplace();
        state->uid = info.user_id;
        state->running = base == JOB_RUNNING || base == JOB_SUSPENDED;
        state->ended_by = outside_end_of(info);
        if (const time_t end = state->running ? info.preempt_time : info.end_time;
            end != 0 && base != JOB_PENDING)
            state->ended_at = end;
        state->partition = text_of(info.partition);
        state->qos = text_of(info.qos);
        state->account = text_of(info.account);
        state->excluded_nodes = text_of(info.exc_nodes);
        state->output_file = batch_file(info, info.std_out);
        if (info.time_limit < minutes_in_a_century && info.start_time != 0)
            state->time_limit_at = info.start_time + time_t{info.time_limit} * 60;
    }
    return state;
}

std::optional<std::vector<RunningStep>> running_steps(uint32_t job) {
    initialize();
    job_step_info_response_msg_t* reply = nullptr;
    const int result = get_job_steps(id_of(job), &reply);
    std::vector<RunningStep> steps;
    if (result != SLURM_SUCCESS) return errno == ESLURM_INVALID_JOB_ID ? std::optional(steps) : std::nullopt;
    for (uint32_t index = 0; index < reply->job_step_count; ++index) {
        const job_step_info_t& info = reply->job_steps[index];
        if (info.step_id.job_id == job && (info.state & JOB_STATE_BASE) != JOB_PENDING)
            steps.push_back({info.step_id.step_id, info.nodes != nullptr ? info.nodes : ""});
    }
    slurm_free_job_step_info_response_msg(reply);
    return steps;
}

bool job_is_over(uint32_t job) {
    errno = 0;
    const auto state = job_state(job);
    return state ? !state->running : errno == ESLURM_INVALID_JOB_ID;
}

bool step_is_over(uint32_t job, uint32_t step) {
    const auto steps = running_steps(job);
    if (!steps || std::any_of(steps->begin(), steps->end(), [&](auto& one) { return one.step == step; }))
        return false;
    if (runs_script(step)) return true;
    // The list lacks the steps of a stepmgr that does not answer, and nothing says so. This call does.
    slurm_step_id_t id = id_of(job, step);
    slurm_step_layout_t* layout = slurm_job_step_layout_get(&id);
    if (layout == nullptr)
        return errno == ESLURM_INVALID_JOB_ID || errno == ESLURM_ALREADY_DONE || errno == ESLURM_JOB_PENDING;
    slurm_job_step_layout_free(layout);
    return false;
}

bool confuses_unsorted_components(const std::string& version) {
    std::array<int, 3> numbers{};
    const auto parts = split(split(version, '-').front(), '.');
    for (size_t index = 0; index < std::min(parts.size(), numbers.size()); ++index)
        numbers[index] = parse_number<int>(parts[index]).value_or(0);
    return numbers < std::array{23, 2, 2};
}

std::pair<std::string, std::string> configuration_paths() {
    initialize();
    return {std::string(text_of(slurm_conf.slurm_conf)), std::string(text_of(slurm_conf.plugstack))};
}

std::optional<Configuration> configuration() {
    initialize();
    slurm_conf_t* all = nullptr;
    if (slurm_load_ctl_conf(0, &all) != SLURM_SUCCESS) return std::nullopt;
    Configuration some{.appends_output = all->job_file_append != 0,
                       .places_in_blocks = contains(text_of(all->topology_plugin), "block"),
                       .requeuing_exit_codes = {text_of(all->requeue_exit), text_of(all->requeue_exit_hold)}};
    if (const uint16_t* range = all->srun_port_range; range != nullptr && range[0] != 0)
        some.callback_ports = {range[0], range[1]};
    free_configuration(all);
    return some;
}

}  // namespace pmix_watch::slurm
