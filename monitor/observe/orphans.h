#pragma once

#include "model/roster.h"

namespace pmix_watch {

// Processes that a rank started and that have lost their parent, by the pid of that rank's task.
// Work that was put into the background is still the rank's work.
std::map<pid_t, std::vector<pid_t>> orphans_by_rank(const Roster& roster, const LaunchSetup& setup);

}  // namespace pmix_watch
