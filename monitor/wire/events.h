// What the plugin tells the monitor, one packet an event, and the few bytes that can come back.
#pragma once

#include <sys/types.h>

#include <map>
#include <string>
#include <variant>
#include <vector>

#include "base/codec.h"
#include "base/identity.h"
#include "base/text.h"
#include "base/variables.h"
#include "settings/settings.h"

namespace pmix_watch {

inline constexpr int events_fd = 3;
inline constexpr size_t largest_event = 192 * 1024;

// How long the last task's exit may wait so that a failure can still be explained on the step's stderr.
inline constexpr Millis longest_hold{5000};
// And so that the script does not go on while slurmctld ends the job. It is half of the default
// UnkillableStepTimeout, after which Slurm drains the node.
inline constexpr Millis longest_hold_for_job{30'000};

inline constexpr const char* settings_variable = "SLURM_PMIX_WATCH";
// Set for a watched step's tasks, so that a step which they start can find its way back: NODE/JOB/STEP.
inline constexpr const char* origin_variable = "SLURM_PMIX_WATCH_ORIGIN";
// Set by an srun inside a job: its parent, which is the mpirun if it starts one's daemons.
inline constexpr const char* parent_variable = "SLURM_PMIX_WATCH_PARENT";
// Set by `pmix-watch check --hook`: each monitor tries on_stall once its tasks have ended.
inline constexpr const char* hook_trial_variable = "SLURM_PMIX_WATCH_TRY_HOOK";

struct UserTexts {
    std::string variable;
    std::optional<std::string> option;

    // From the weakest to the strongest.
    std::vector<std::string> layers() const {
        std::vector<std::string> texts;
        if (!trimmed(variable).empty()) texts.push_back(variable);
        if (option) texts.push_back(*option);
        return texts;
    }
    PW_FIELDS(variable, option)
};

// With a socket on which the user's stderr will wait, in a message that the monitor only ever peeks at.
struct StepStarted {
    Instant at;
    Identity user;
    Settings settings;
    std::vector<std::string> site_errors;
    std::string site_text;  // with these, the monitor resolves the settings anew
    UserTexts user_texts;
    uint32_t job = 0;
    uint32_t step = 0;
    uint32_t restart_count = 0;
    std::optional<std::pair<uint32_t, uint32_t>> array;  // job and task
    uint32_t local_tasks = 0;
    uint32_t total_tasks = 0;  // of this heterogeneous component
    pid_t stepd = 0;
    std::string node;
    std::string slurm_version;
    std::vector<std::string> command;
    Variables variables;
    PW_FIELDS(at, user, settings, site_errors, site_text, user_texts, job, step, restart_count, array,
              local_tasks, total_tasks, stepd, node, slurm_version, command, variables)
};

inline std::string origin_text(const StepStarted& step) {
    return step.node + '/' + std::to_string(step.job) + '/' + std::to_string(step.step);
}

struct TaskForked {
    uint32_t task = 0;
    uint32_t rank = 0;  // within its heterogeneous component
    pid_t pid = 0;
    PW_FIELDS(task, rank, pid)
};

// Sent by the task just before its exec. Under PMI, a descriptor that reports the task's first message rides
// along.
struct TaskStarted {
    uint32_t task = 0;
    Instant at;
    std::string directory;
    Variables variables;
    uint32_t restart_count = 0;
    PW_FIELDS(task, at, directory, variables, restart_count)
};

struct TaskExited {
    uint32_t task = 0;
    Instant at;
    int wait_status = 0;
    bool holding = false;  // slurmstepd waits for Cue::go
    PW_FIELDS(task, at, wait_status, holding)
};

using Event = std::variant<StepStarted, TaskForked, TaskStarted, TaskExited>;

enum class Cue : char {
    hold = 'H',          // there may be something to say, even if every task here succeeds
    hold_for_job = 'J',  // the same, for longer
    no_hold = 'N',       // no longer
    go = 'G',
};

}  // namespace pmix_watch
