// Whether a step is over, against a libslurm whose list of steps lacks it. These stand in for the library's
// functions, under their names and without their arguments, which differ between releases.
#include <slurm/slurm_errno.h>

#include "catch.h"
#include "slurm/api.h"
#include "slurm/file_names.h"

namespace {
int layout_error = 0;
}

extern "C" {
void slurm_init() {}

int slurm_get_job_steps() {
    errno = ESLURM_INVALID_JOB_ID;
    return SLURM_ERROR;
}

void* slurm_job_step_layout_get() {
    errno = layout_error;
    return nullptr;
}
}

TEST_CASE("a step that the list lacks is over only once its manager says so") {
    const auto is_over_after = [](int error, uint32_t step = 0) {
        layout_error = error;
        return pmix_watch::slurm::step_is_over(4711, step);
    };
    CHECK(is_over_after(ESLURM_INVALID_JOB_ID));
    CHECK(is_over_after(ESLURM_ALREADY_DONE));
    CHECK_FALSE(is_over_after(SLURM_PROTOCOL_SOCKET_IMPL_TIMEOUT));
    CHECK_FALSE(is_over_after(ECONNREFUSED));
    // The controller itself lists a batch step.
    CHECK(is_over_after(ECONNREFUSED, pmix_watch::slurm::batch_step));
}

TEST_CASE("a batch job's file is named as slurmstepd names it") {
    const auto named = [](const std::string& pattern) {
        return slurm::expand_file_name(pattern, {{'j', "47"}, {'x', "a%xb"}, {'N', "n1"}});
    };
    CHECK(named("slurm-%j.out") == "slurm-47.out");
    CHECK(named("%x/%4j.%4N") == "a%xb/0047.n1");
    CHECK(named("%99j") == "0000000047");
    CHECK(named("100%%j %q %") == "100%j %q %");
    CHECK(named("\\%j\\\\") == "%j\\");
    CHECK(slurm::expand_file_name("%x%x", {{'x', std::string(3000, 'a')}}).empty());
}
