// From a view to suspects and findings. docs/findings.md lists the codes.
#pragma once

#include <vector>

#include "model/verdict.h"

namespace pmix_watch {

// How the launch was started, as far as that changes what the evidence means.
struct Circumstances {
    Launcher launcher = Launcher::srun;
    std::string mpi_type;  // srun's --mpi; empty for none
    std::string slurm_version;
    bool slurm_confuses_unsorted_components = false;
};

enum class Situation : uint8_t { going_well, stalled, failed, cancelled };

struct Diagnosis {
    Members suspects;
    std::vector<Finding> findings;  // the leading one first; no other is an error
};

Diagnosis diagnose(const View& step, const Circumstances& circumstances, Situation situation);

// Whether the launcher, the network or a container would explain a failure.
bool has_cause_around_the_program(const View& step, const Circumstances& circumstances);

}  // namespace pmix_watch
