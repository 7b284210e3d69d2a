// The plugin's life in slurmstepd: start the monitor, and tell it of tasks.
#pragma once

#include "spank.h"

namespace pmix_watch {

void step_starts(spank_t spank, int argc, char** argv);

// These do nothing in a step that is not watched.
void task_forked(spank_t spank);
void note_directory();  // before another plugin can move the task into a container
void task_starts(spank_t spank);
void task_exited(spank_t spank);
void step_ends();

}  // namespace pmix_watch
