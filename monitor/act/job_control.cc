#include "act/job_control.h"

#include "base/log.h"
#include "transport/worker_process.h"

namespace pmix_watch {
namespace {

constexpr Millis patience_with_a_job{5000};
constexpr Millis patience_with_its_end{20'000};

class SlurmJobControl final : public JobControl {
public:
    SlurmJobControl(uint32_t job, Identity user, Settings settings, std::string open_mode)
        : job_(job),
          user_(std::move(user)),
          settings_(std::move(settings)),
          open_mode_(std::move(open_mode)) {}

    void plan(const Record& record, bool has_finished,
              std::function<void(const std::optional<JobPlan>&)> done) override {
        const bool is_wanted = settings_.action == OnStall::requeue;
        worker::PlanEnd request{.job = job_, .report_dir = settings_.report_dir, .open_mode = open_mode_};
        if (is_wanted && !has_finished) {
            request.most_requeues = settings_.requeues;
            request.to_avoid = nodes_to_avoid(record);
        }
        const auto ask = [request, user = user_] {
            const auto call = [](const worker::Become& as, const auto& what) {
                return WorkerProcess(as, WorkerProcess::Waiting::patient).call(what, patience_with_a_job);
            };
            worker::PlanEnd whole = request;
            if (!request.to_avoid.empty())
                whole.inventory = call({}, worker::ListNodes{}).value_or(worker::Inventory());
            return call({.identity = user, .report_dir = request.report_dir}, whole).value_or(std::nullopt);
        };
        in_background(ask, lifeline_.guard([=, done = std::move(done)](std::optional<JobPlan> plan) {
            if (plan && is_wanted && has_finished)
                plan->why_not_requeued = "its ranks have all finished, and it is not run again";
            done(plan);
        }));
    }

    void comment(const std::string& line, Callback done) override {
        if (settings_.comment == CommentField::off || (line == commented_ && is_commented_))
            return loop().after(0ms, lifeline_.guard(std::move(done)));
        const bool is_admins = settings_.comment == CommentField::admin;
        call_new_worker({is_admins ? Identity() : user_},
                        worker::AddComment{job_, line, is_admins, std::exchange(commented_, line)},
                        patience_with_a_job,
                        lifeline_.guard([this, done = std::move(done)](const auto& reply) {
                            is_commented_ = reply && reply->was_answered;
                            if (const auto error = is_commented_ ? reply->error : "slurmctld does not answer")
                                log_notice("the job's comment was not set: " + printable(*error));
                            done();
                        }));
    }

    void carry_out(const JobPlan& plan, std::function<void(std::optional<worker::JobEnd>)> done) override {
        // A job that has ended takes no comment, so that must have been answered first.
        if (!is_commented_) return loop().after(0ms, lifeline_.guard([done] { done(std::nullopt); }));
        call_new_worker({user_}, worker::EndJob{job_, plan, std::exchange(has_tried_, true)},
                        patience_with_its_end, lifeline_.guard([done = std::move(done)](const auto& reply) {
                            done(reply.value_or(std::nullopt));
                        }));
    }

private:
    uint32_t job_;
    Identity user_;
    Settings settings_;
    std::string open_mode_;
    std::string commented_;
    bool is_commented_ = true;
    bool has_tried_ = false;
    Lifeline lifeline_;
};

}  // namespace

std::unique_ptr<JobControl> make_job_control(uint32_t job, const Identity& user, const Settings& settings,
                                             const std::string& open_mode) {
    return std::make_unique<SlurmJobControl>(job, user, settings, open_mode);
}

}  // namespace pmix_watch
