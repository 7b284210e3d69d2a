#pragma once

#include <string>
#include <vector>

#include "base/duration.h"

namespace pmix_watch::worker {

// Runs a program that the job may have chosen, and returns what it printed in time. It runs outside the job's
// cgroup, so it is kept from starting another process or thread, and from outliving the worker. Nor can it
// use ptrace, which would stop a rank.
std::string output_of_confined(std::vector<std::string> command, Millis time, size_t most_bytes);

}  // namespace pmix_watch::worker
