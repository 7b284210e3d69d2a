#include "act/job_ending.h"

namespace pmix_watch {
namespace {

using worker::JobEnd;

constexpr Millis pause_between_ends{1000};
constexpr std::chrono::minutes patience_with_an_outage{10};

JobAction action_in(JobEnd end) {
    return end == JobEnd::failed     ? JobAction::failed
           : end == JobEnd::requeued ? JobAction::requeued
                                     : JobAction::none;
}

}  // namespace

void JobEnding::begin(bool has_finished) {
    plan_.reset();
    has_finished_ = has_finished;
    plan_is_told_ = false;
}

void JobEnding::make_plan(Callback done) {
    job_.plan(history_.record(), has_finished_,
              [this, done = std::move(done)](const std::optional<JobPlan>& plan) {
                  plan_ = plan;
                  done();
              });
}

Lines JobEnding::untold_plan() {
    if (!plan_ || job_is_ending() || std::exchange(plan_is_told_, true)) return {};
    return describe_plan(*plan_, history_.record(), settings_);
}

void JobEnding::carry_out(const Done& done) {
    reports_.reporter().await_job(true);
    attempt(scheduler_.now() + patience_with_an_outage, done);
}

void JobEnding::attempt(Instant deadline, const Done& done) {
    const Callback again = [=, this] { attempt(deadline, done); };
    if (job_is_ending()) return settle(JobEnd::by_others, done);
    if (scheduler_.now() > deadline) return settle(JobEnd::refused, done);
    if (!plan_)
        return make_plan([=, this] { scheduler_.after(plan_ ? Millis(0) : pause_between_ends, again); });
    if (const Lines lines = untold_plan(); !lines.empty()) {
        std::ranges::copy(lines, std::back_inserter(history_.record().message));
        return reports_.say(lines, {}, again);
    }
    // Accounting takes the comment as the job ends, so it is written first and corrected if need be.
    job_.comment(comment_on(reports_.record(), plan_->action), [=, this, plan = *plan_] {
        job_.carry_out(plan, [=, this](std::optional<JobEnd> end) {
            return end ? settle(*end, done) : scheduler_.after(pause_between_ends, again);
        });
    });
}

void JobEnding::settle(JobEnd end, const Done& done) {
    const JobAction action = history_.record().job_action = action_in(end);
    reports_.reporter().await_job(false);
    if (history_.is_struck() || action != JobAction::none) reports_.reporter().announce(reports_.record());
    reports_.write();
    job_.comment(comment_on(reports_.record(), action), [=] { done(end); });
}

}  // namespace pmix_watch
