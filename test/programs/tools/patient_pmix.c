// A SPANK plugin that has the step's PMIx server hold back the news of a lost client, at which Slurm would
// end the step. By default it does so only while it loses another client every second.
#include <slurm/spank.h>
#include <stdlib.h>

SPANK_PLUGIN(patient_pmix, 1)

int slurm_spank_init(spank_t spank, int argc, char** argv) {
    (void)argc;
    (void)argv;
    return spank_remote(spank) == 1 ? setenv("PMIX_MCA_pmix_event_caching_window", "600", 1) : 0;
}
