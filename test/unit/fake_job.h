// Stands in for slurmctld, as far as a controller asks it to change a job.
#pragma once

#include "act/job_control.h"

namespace pmix_watch {

struct FakeJob final : JobControl {
    explicit FakeJob(Scheduler& clock) : scheduler(clock) {}

    void plan(const Record& /*record*/, bool has_finished,
              std::function<void(const std::optional<JobPlan>&)> done) override {
        const JobPlan plan{has_finished ? JobAction::failed : JobAction::requeued};
        scheduler.after(Millis(10), [=, this] { done(answers ? std::optional(plan) : std::nullopt); });
    }
    void comment(const std::string& line, Callback done) override {
        commented = line;
        scheduler.after(Millis(10), std::move(done));
    }
    void carry_out(const JobPlan& plan, std::function<void(std::optional<worker::JobEnd>)> done) override {
        const auto planned =
            plan.action == JobAction::failed ? worker::JobEnd::failed : worker::JobEnd::requeued;
        scheduler.after(Millis(10),
                        [=, this] { done(answers ? std::optional(end.value_or(planned)) : std::nullopt); });
    }

    Scheduler& scheduler;
    bool answers = true;
    std::optional<worker::JobEnd> end;  // if not as planned
    std::string commented;
};

}  // namespace pmix_watch
