// A SPANK plugin that takes from the tasks the variables that PMIx 6.1 no longer sets.
#include <slurm/spank.h>

SPANK_PLUGIN(drop_pmix_2, 1)

int slurm_spank_task_init(spank_t spank, int argc, char** argv) {
    (void)argc;
    (void)argv;
    return spank_unsetenv(spank, "PMIX_SERVER_URI2") == ESPANK_SUCCESS ? 0 : -1;
}
