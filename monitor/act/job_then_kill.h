// Ends the job, if that is planned, before it kills the launch. The other way round, the script would go on,
// and could end well.
#pragma once

#include "act/action.h"
#include "act/job_control.h"

namespace pmix_watch {

class JobThenKill final : public Action {
public:
    // `taken` is kept up to date.
    JobThenKill(std::unique_ptr<Action> kill, std::unique_ptr<JobControl> job, JobAction& taken)
        : kill_(std::move(kill)), job_(std::move(job)), taken_(taken) {}

    JobControl& job() { return *job_; }
    void set_plan(const JobPlan& plan) {
        plan_ = plan;
        taken_ = plan.action;
    }
    bool awaits_job() const { return plan_.has_value(); }

    void end_job(Done done) {
        if (!plan_) return done({});
        job_->carry_out(*plan_, [this, done = std::move(done)](std::optional<JobAction> taken) {
            if (!taken) return done({"slurmctld does not answer, and only that can end the job"});
            plan_.reset();
            taken_ = *taken;
            done({});
        });
    }

    void attempt(Done done) override {
        end_job([this, done = std::move(done)](const Outcome& outcome) {
            return outcome.holds() ? kill_->attempt(done) : done(outcome);
        });
    }

private:
    std::unique_ptr<Action> kill_;
    std::unique_ptr<JobControl> job_;
    JobAction& taken_;
    std::optional<JobPlan> plan_;
};

}  // namespace pmix_watch
