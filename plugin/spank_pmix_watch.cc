// SPANK's entry points. They only dispatch, and they always succeed: a watcher's trouble is never the step's.
#include <exception>

#include "option.h"
#include "spank.h"
#include "step.h"
#include "trace.h"

// SPANK_PLUGIN() defines these as plain constants, which C++ would keep private.
extern "C" const char plugin_name[], plugin_type[];
extern "C" const unsigned int plugin_version, spank_plugin_version;
SPANK_PLUGIN(pmix_watch, 1)

namespace {

template <class Hook>
int guarded(Hook hook) noexcept {
    try {
        hook();
    } catch (const std::exception& error) {
        slurm_info("pmix-watch: %s", error.what());
    }
    return ESPANK_SUCCESS;
}

bool in_client() {
    return spank_context() == S_CTX_LOCAL || spank_context() == S_CTX_ALLOCATOR;
}

}  // namespace

using namespace pmix_watch;

int slurm_spank_init(spank_t spank, int argc, char** argv) {
    return guarded([&] {
        if (in_client() || spank_context() == S_CTX_REMOTE) register_option(spank);
        if (spank_context() == S_CTX_REMOTE) note_container_options(spank);
        if (spank_context() == S_CTX_SLURMD) log_site_errors(argc, argv);
    });
}

int slurm_spank_init_post_opt(spank_t spank, int argc, char** argv) {
    return guarded([&] {
        if (in_client()) prepare_client();
        if (spank_context() == S_CTX_REMOTE) step_starts(spank, argc, argv);
    });
}

int slurm_spank_task_post_fork(spank_t spank, int /*argc*/, char** /*argv*/) {
    return guarded([&] { task_forked(spank); });
}

int slurm_spank_task_init_privileged(spank_t /*spank*/, int /*argc*/, char** /*argv*/) {
    return guarded(note_directory);
}

int slurm_spank_task_init(spank_t spank, int /*argc*/, char** /*argv*/) {
    return guarded([&] { task_starts(spank); });
}

int slurm_spank_task_exit(spank_t spank, int /*argc*/, char** /*argv*/) {
    return guarded([&] { task_exited(spank); });
}

int slurm_spank_exit(spank_t /*spank*/, int /*argc*/, char** /*argv*/) {
    return guarded(step_ends);
}
