#include "step.h"

#include <poll.h>

#include <climits>
#include <cstdlib>

#include "base/fd_passing.h"
#include "base/text.h"
#include "option.h"
#include "pmi_socket.h"
#include "slurm/step_id.h"
#include "spawn.h"
#include "trace.h"
#include "wire/events.h"

namespace pmix_watch {
namespace {

constexpr std::string_view step_variables =
    "SLURM_JOB_ID SLURM_STEP_NUM_TASKS SLURM_CLUSTER_NAME SLURM_JOB_PARTITION SLURM_JOB_NAME SLURM_MPI_TYPE "
    "SLURM_PMIX_TMPDIR SLURM_PMIX_TIMEOUT SLURM_PMIXP_ABORT_AGENT_PORT SLURM_PMIX_WATCH_ORIGIN "
    "SLURM_PMIX_WATCH_PARENT SLURM_JOB_ACCOUNT SLURM_JOB_QOS PATH LD_LIBRARY_PATH TMPDIR "
    "SLURM_STEP_NODELIST SLURM_OPEN_MODE SLURM_PTY_PORT SLURM_PMIX_WATCH_TRY_HOOK";
constexpr std::string_view task_variables =
    "SLURM_PROCID SLURM_NODEID PMIX_SERVER_URI* PMIX_SERVER_TMPDIR PMIX_SYSTEM_TMPDIR PMIX_VERSION";

char directory[PATH_MAX];
UniqueFd monitor;
UniqueFd parking[2];  // for the user's stderr: what is sent on the first waits on the second
uint32_t tasks_forked = 0;
uint32_t tasks_left = 0;
bool some_task_failed = false;
bool traced = false;

template <class T>
T item(spank_t spank, spank_item_t which) {
    T value{};
    spank_get_item(spank, which, &value);
    return value;
}

uint32_t task_index(spank_t spank) {
    return static_cast<uint32_t>(item<int>(spank, S_TASK_ID));
}

// SPANK's own item is always 0. A batch step has the variable only once its task starts.
uint32_t restart_count(spank_t spank) {
    return parse_number<uint32_t>(job_variable(spank, "SLURM_RESTART_COUNT").value_or("")).value_or(0);
}

Variables variables_of(spank_t spank, std::string_view names) {
    Variables variables;
    size_t room = largest_event / 2;
    char** environment = nullptr;
    spank_get_item(spank, S_JOB_ENV, &environment);
    for (; environment != nullptr && *environment != nullptr; ++environment) {
        const std::string_view entry = *environment, name = entry.substr(0, entry.find('='));
        if (name.size() == entry.size() || entry.size() > room || !has_word(names, name)) continue;
        room -= entry.size();
        variables.emplace(name, entry.substr(name.size() + 1));
    }
    return variables;
}

Identity identity_of(spank_t spank) {
    gid_t* groups = nullptr;
    int count = 0;
    spank_get_item(spank, S_JOB_SUPPLEMENTARY_GIDS, &groups, &count);
    return {item<uid_t>(spank, S_JOB_UID), item<gid_t>(spank, S_JOB_GID), {groups, groups + count}};
}

std::vector<std::string> command_of(spank_t spank) {
    constexpr int most_words = 32;
    constexpr size_t longest_word = 1024;
    int count = 0;
    char** argv = nullptr;
    spank_get_item(spank, S_JOB_ARGV, &count, &argv);
    std::vector<std::string> command;
    for (int index = 0; index < count && index < most_words && argv[index] != nullptr; ++index)
        command.emplace_back(std::string_view(argv[index]).substr(0, longest_word));
    return command;
}

StepStarted describe_step(spank_t spank, const ResolvedSettings& resolved) {
    const char* node = std::getenv("SLURMD_NODENAME");
    const char* version = item<char*>(spank, S_SLURM_VERSION);
    StepStarted step;
    step.at = Clock::now();
    step.user = identity_of(spank);
    step.settings = resolved.settings;
    step.site_errors = resolved.site_errors;
    step.job = item<uint32_t>(spank, S_JOB_ID);
    step.step = item<uint32_t>(spank, S_JOB_STEPID);
    step.restart_count = restart_count(spank);
    const auto array_job = item<uint32_t>(spank, S_JOB_ARRAY_ID);
    const auto array_task = item<uint32_t>(spank, S_JOB_ARRAY_TASK_ID);
    if (array_job != 0 && array_job < slurm::no_value && array_task < slurm::no_value)
        step.array = {array_job, array_task};
    step.local_tasks = item<uint32_t>(spank, S_JOB_LOCAL_TASK_COUNT);
    step.total_tasks = item<uint32_t>(spank, S_JOB_TOTAL_TASK_COUNT);
    step.stepd = getpid();
    step.node = node != nullptr ? node : "";
    step.slurm_version = version != nullptr ? version : "";
    step.command = command_of(spank);
    step.variables = variables_of(spank, step_variables);
    return step;
}

bool tell(const Event& event, int fd = -1) {
    return send_with_fd(monitor.get(), encode(event), fd) > 0;
}

Cue latest_cue() {
    Cue latest = Cue::no_hold;
    for (Cue cue{}; recv(monitor.get(), &cue, 1, MSG_DONTWAIT) == 1;) latest = cue;
    return latest;
}

void wait_for_go(Cue cue) {
    const Instant start = Clock::now();
    pollfd readable{monitor.get(), POLLIN, 0};
    while (cue != Cue::go) {
        const Instant deadline = start + (cue == Cue::hold_for_job ? longest_hold_for_job : longest_hold);
        if (poll(&readable, 1, static_cast<int>(elapsed(Clock::now(), deadline).count())) <= 0 ||
            recv(monitor.get(), &cue, 1, MSG_DONTWAIT) != 1)
            return;
    }
}

}  // namespace

void step_starts(spank_t spank, int argc, char** argv) {
    if (item<uint32_t>(spank, S_JOB_STEPID) == slurm::extern_step) return;
    const std::string partition = job_variable(spank, "SLURM_JOB_PARTITION").value_or("");
    const std::string of_site = site_text(argc, argv);
    const UserTexts of_user = user_texts(spank);
    const ResolvedSettings resolved = resolve_settings(of_site, of_user.layers(), partition);
    // A policy takes a file and slurmctld, for which no step should wait. So the monitor applies it.
    const bool policy_decides = !resolved.settings.policy.empty() && !resolved.settings.off;
    if (!resolved.settings.watches(partition) && !policy_decides) return;
    log_site_errors(argc, argv);
    for (const std::string& error : resolved.user_errors) slurm_error("pmix-watch: %s", error.c_str());

    StepStarted step = describe_step(spank, resolved);
    step.site_text = of_site;
    step.user_texts = of_user;
    monitor = spawn_monitor();
    if (!monitor) return;
    tasks_left = step.local_tasks;
    traced = step.settings.trace && step.settings.watches(partition);
    if (int ends[2]; socketpair(AF_UNIX, SOCK_DGRAM | SOCK_CLOEXEC, 0, ends) == 0) {
        parking[0] = UniqueFd(ends[0]);
        parking[1] = UniqueFd(ends[1]);
    }
    tell(step, parking[1].get());
    spank_setenv(spank, origin_variable, origin_text(step).c_str(), 1);
    spank_setenv(spank, "SLURM_PMIX_WATCH_VERSION", PMIX_WATCH_VERSION, 1);
    hand_option_down(spank);
}

void task_forked(spank_t spank) {
    if (!monitor) return;
    // By now descriptor 2 is the user's, and every task's exit will be told.
    if (++tasks_forked == tasks_left) send_with_fd(parking[0].get(), "2", STDERR_FILENO);
    tell(TaskForked{task_index(spank), item<uint32_t>(spank, S_TASK_GLOBAL_ID),
                    item<pid_t>(spank, S_TASK_PID)});
}

void note_directory() {
    if (monitor && getcwd(directory, sizeof directory) == nullptr) directory[0] = '\0';
}

void task_starts(spank_t spank) {
    if (!monitor) return;
    const TaskStarted started{task_index(spank), Clock::now(), directory, variables_of(spank, task_variables),
                              restart_count(spank)};
    const auto pmi_socket = parse_number<int>(job_variable(spank, "PMI_FD").value_or(""));
    const UniqueFd pmi = pmi_socket ? watch_pmi_socket(*pmi_socket) : UniqueFd();
    if (!tell(started, pmi.get())) tell(started);  // a low descriptor limit refuses the descriptor
    if (traced) preload_recorder(spank);
}

// Slurm closes the step's stderr after the last task's exit, so that one may wait a moment if the step
// failed.
void task_exited(spank_t spank) {
    if (!monitor) return;
    const int status = item<int>(spank, S_TASK_EXIT_STATUS);
    some_task_failed |= status != 0;
    const Cue cue = --tasks_left == 0 ? latest_cue() : Cue::no_hold;
    const bool holding = tasks_left == 0 && (cue != Cue::no_hold || some_task_failed);
    const bool told = tell(TaskExited{task_index(spank), Clock::now(), status, holding});
    if (told && holding) wait_for_go(cue);
    if (char byte = 0; tasks_left == 0) receive_with_fd(parking[1].get(), &byte, 1, nullptr);
    // The monitor has died. One that is given no step removes the sockets that it left.
    if (!told && tasks_left == 0) spawn_monitor();
}

void step_ends() {
    monitor.reset();
    for (UniqueFd& end : parking) end.reset();
}

}  // namespace pmix_watch
