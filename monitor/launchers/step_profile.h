#pragma once

#include "model/address.h"
#include "model/roster.h"
#include "model/verdict.h"
#include "wire/events.h"

namespace pmix_watch {

// What kind of Slurm step this is, and where it stands, worked out from the plugin's first event.
struct StepProfile {
    enum class Tasks : uint8_t {
        ranks,    // or scripts that run mpirun, which shows only later
        daemons,  // of an mpirun
        script,   // the batch script, or salloc's shell
    };

    explicit StepProfile(StepStarted event);

    std::string variable(std::string_view name) const { return value_of(started.variables, name); }

    ProgramPath program() const;
    bool has_report_dir() const { return !started.settings.report_dir.empty(); }
    const std::string& record_folder() const {
        return has_report_dir() ? started.settings.report_dir : directory;
    }

    StepStarted started;
    Tasks tasks = Tasks::ranks;
    Launcher launcher = Launcher::srun;  // whose daemons the tasks are
    Address address;                     // with the leader's job id in a heterogeneous step
    NodeSet nodes;
    bool nodes_known = true;
    uint64_t task_count = 0;         // of all components
    std::optional<Address> origin;   // of daemons: the watched step in which their srun runs
    std::optional<Address> starter;  // of ranks: likewise, unless that is the job's script
    pid_t parent = 0;                // of the srun
    std::string directory;           // known once a task has started
};

}  // namespace pmix_watch
