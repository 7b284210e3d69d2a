// The plugin's part in `trace`: it loads the flight recorder into a task's first program.
#pragma once

#include "spank.h"

namespace pmix_watch {

// Call before the options are processed, which removes those of other plugins from the environment.
void note_container_options(spank_t spank);

// In the task, as its user, just before its exec.
void preload_recorder(spank_t spank);

}  // namespace pmix_watch
