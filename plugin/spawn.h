#pragma once

#include <string>

#include "base/unique_fd.h"

namespace pmix_watch {

// The path of another part of the installed tree.
std::string beside_plugin(const char* relative_path);

// Starts the monitor outside the step's cgroup and process tree, and returns the socket for its events.
// On failure it logs why and returns none.
UniqueFd spawn_monitor();

}  // namespace pmix_watch
