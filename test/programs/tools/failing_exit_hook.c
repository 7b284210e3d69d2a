// A SPANK plugin whose exit hook fails, at which Slurm skips those of the plugins after it.
#include <slurm/spank.h>

SPANK_PLUGIN(failing_exit_hook, 1)

int slurm_spank_task_exit(spank_t spank, int argc, char** argv) {
    (void)spank;
    (void)argc;
    (void)argv;
    return -1;
}
