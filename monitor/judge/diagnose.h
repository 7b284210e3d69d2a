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
    std::optional<Millis> since_job_ended;  // where Slurm has ended it, and says when
};

enum class Situation : uint8_t { going_well, stalled, failed, cancelled };

struct Diagnosis {
    Members suspects;
    std::vector<Finding> findings;  // the leading one first; no other is an error
    RangeSet gone;                  // the ranks that had exited by then
};

Diagnosis diagnose(const View& step, const Circumstances& circumstances, Situation situation);

// A death that follows a stall is not its cause: somebody's timeout has ended a rank that waited.
Diagnosis in_order_of_cause(const Diagnosis& of_stall, Diagnosis later);

struct Outcome {
    Verdict verdict = Verdict::unknown;
    Diagnosis diagnosis;
};

// For a launch that is over and that pmix-watch did not kill.
Outcome outcome_of(const View& step, const Circumstances& circumstances, bool job_ended_from_outside);

}  // namespace pmix_watch
