#pragma once

#include "judge/diagnose.h"

namespace pmix_watch {

struct Outcome {
    Verdict verdict = Verdict::unknown;
    Diagnosis diagnosis;
};

// For a launch that is over and that pmix-watch did not kill.
Outcome outcome_of(const View& step, const Circumstances& circumstances, bool job_ended_from_outside);

}  // namespace pmix_watch
