#pragma once

#include "linux/node_kernel.h"
#include "model/roster.h"
#include "model/verdict.h"
#include "process/commons.h"
#include "process/pace.h"
#include "wire/worker.h"

namespace pmix_watch {

// What does not change.
struct LaunchSetup {
    Identity user;
    Settings settings;
    Launcher launcher = Launcher::srun;
    Instant started;
    pid_t stepd = 0;
    std::string node;
    bool spans_nodes = false;
    bool is_first_node = false;
    std::vector<std::string> names_to_check;
    std::vector<std::string> scratch_directories;
    uint16_t abort_port = 0;         // where mpi/pmix tells srun of an abort
    Millis pmix_patience = forever;  // for how long mpi/pmix waits for a rank in a fence
};

// What the parts of one NodeWatch share.
struct WatchContext {
    Commons& commons;
    const LaunchSetup setup;
    Kernel& kernel = commons.kernel;
    const Pace pace = Pace::of(setup.settings);
};

}  // namespace pmix_watch
