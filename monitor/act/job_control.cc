#include "act/job_control.h"

#include "base/log.h"
#include "transport/worker_process.h"

namespace pmix_watch {
namespace {

constexpr Millis patience_with_a_job{5000};

class SlurmJobControl final : public JobControl {
public:
    SlurmJobControl(uint32_t job, Identity user, Settings settings)
        : job_(job), user_(std::move(user)), settings_(std::move(settings)) {}

    void plan(const Record& record, std::function<void(const JobPlan&)> done) override {
        const bool requeues = settings_.action == OnStall::requeue;
        const JobPlan unasked{
            requeues && record.restart_count < settings_.requeues ? JobAction::requeued : JobAction::failed,
            record.restart_count};
        call_new_worker({},
                        worker::PlanRequeue{job_, requeues ? settings_.requeues : 0, nodes_to_avoid(record)},
                        patience_with_a_job, lifeline_.guard([=, done = std::move(done)](const auto& reply) {
                            JobPlan plan = reply && *reply ? **reply : unasked;
                            if (!requeues) plan.why_not_requeued.clear();
                            done(plan);
                        }));
    }

    void comment(const Record& record, Callback done) override {
        const bool is_admins = settings_.comment == CommentField::admin;
        call_new_worker({is_admins ? Identity() : user_},
                        worker::AddComment{job_, comment_on(record), is_admins}, patience_with_a_job,
                        lifeline_.guard([done = std::move(done)](const auto& reply) {
                            if (const auto error = reply.value_or("slurmctld does not answer"))
                                log_notice("the job's comment was not set: " + printable(*error));
                            done();
                        }));
    }

    void carry_out(const JobPlan& plan, std::function<void(std::optional<JobAction>)> done) override {
        call_new_worker({user_}, worker::EndJob{job_, plan}, patience_with_a_job,
                        lifeline_.guard([done = std::move(done)](const auto& reply) {
                            done(reply.value_or(std::nullopt));
                        }));
    }

private:
    uint32_t job_;
    Identity user_;
    Settings settings_;
    Lifeline lifeline_;
};

}  // namespace

std::unique_ptr<JobControl> make_job_control(uint32_t job, const Identity& user, const Settings& settings) {
    return std::make_unique<SlurmJobControl>(job, user, settings);
}

}  // namespace pmix_watch
