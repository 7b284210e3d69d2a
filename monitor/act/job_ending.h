#pragma once

#include "act/job_control.h"
#include "act/reports.h"

namespace pmix_watch {

// Fails or requeues the job, and then puts what Slurm did into the record, the comment and the hook.
// It waits for slurmctld for ten minutes at most.
class JobEnding {
public:
    using Done = std::function<void(worker::JobEnd)>;

    JobEnding(Scheduler& scheduler, JobControl& job, Reports& reports, History& history,
              const Settings& settings)
        : scheduler_(scheduler), job_(job), reports_(reports), history_(history), settings_(settings) {}

    // For a new verdict. A launch whose ranks have all finished is not run again.
    void begin(bool has_finished);
    void make_plan(Callback done);
    bool has_plan() const { return plan_.has_value(); }
    bool job_is_ending() const { return plan_ && plan_->action == JobAction::none; }
    Lines untold_plan();

    // Once the ranks are dead.
    void carry_out(const Done& done);

private:
    void attempt(Instant deadline, const Done& done);
    void settle(worker::JobEnd end, const Done& done);

    Scheduler& scheduler_;
    JobControl& job_;
    Reports& reports_;
    History& history_;
    const Settings& settings_;
    std::optional<JobPlan> plan_;
    bool has_finished_ = false;
    bool plan_is_told_ = false;
};

}  // namespace pmix_watch
