#include "judge/outcome.h"

#include <algorithm>

#include "judge/deaths.h"
#include "judge/query.h"

namespace pmix_watch {

Outcome outcome_of(const View& step, const Circumstances& circumstances, bool job_ended_from_outside) {
    const Verdict verdict = verdict_at_end(step, job_ended_from_outside);
    if (verdict == Verdict::failed) return {verdict, diagnose(step, circumstances, Situation::failed)};
    if (verdict == Verdict::cancelled) {
        // When wire-up fails, Slurm kills the step just as scancel would. Only a cause tells the two apart.
        if (!job_ended_from_outside && has_cause_around_the_program(step, circumstances))
            return {Verdict::failed, diagnose(step, circumstances, Situation::failed)};
        return {verdict, diagnose(step, circumstances, Situation::cancelled)};
    }
    Outcome outcome{verdict, diagnose(step, circumstances, Situation::going_well)};
    const auto& findings = outcome.diagnosis.findings;
    if (verdict == Verdict::healthy && std::any_of(findings.begin(), findings.end(), [](const Finding& one) {
            return one.severity != Severity::info;
        }))
        outcome.verdict = Verdict::degraded;
    return outcome;
}

}  // namespace pmix_watch
