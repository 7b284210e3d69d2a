// Fails, requeues or comments on a whole job.
#include <fmt/core.h>

#include <csignal>

#include "base/log.h"
#include "programs/worker/earlier_runs.h"
#include "programs/worker/serve.h"
#include "programs/worker/spare_nodes.h"
#include "slurm/api.h"

namespace pmix_watch::worker {
namespace {

// In case its ledger is lost at each run.
constexpr uint32_t most_restarts = 100;

void exclude(const slurm::WholeJob& job, const NodeSet& nodes) {
    for (const slurm::Component& component : job.components) {
        auto all = NodeSet::parse(component.excluded_nodes);
        if (nodes.empty() || (!all && !component.excluded_nodes.empty())) continue;
        NodeSet wanted = all.value_or(NodeSet());
        wanted.insert(nodes.without(NodeSet::listed(component.required_nodes)));
        if (const auto error = slurm::set_excluded_nodes(component.address, wanted.text()))
            log_notice(fmt::format("job {} could not be kept off its nodes: {}", job.leader, *error));
    }
}

// Empty if nothing speaks against it.
std::string plan_requeue(const PlanEnd& request, const slurm::WholeJob& job, bool site_appends,
                         JobPlan& plan) {
    if (!job.is_batch) return "Slurm requeues only batch jobs";
    if (!job.can_requeue) return "it does not allow a requeue, which sbatch --requeue would";
    count_own_requeues(job, request.report_dir, plan);
    if (plan.own_requeues >= request.most_requeues)
        return fmt::format("it has used up its requeues (requeues={})", request.most_requeues.value_or(0));
    if (job.restarts >= std::max(most_restarts, request.most_requeues.value_or(0)))
        return fmt::format("it has been restarted {} times", job.restarts);
    const bool appends = request.open_mode.empty() ? site_appends : request.open_mode.starts_with('a');
    if (const auto file = appends ? std::nullopt : plan_to_keep_output(job, plan))
        return "a requeue would empty " + *file +
               ", which cannot be renamed; sbatch --open-mode=append avoids that";
    plan.excluded = replaceable_nodes(job, request.to_avoid, request.inventory);
    return "";
}

// RequeueExit and RequeueExitHold would undo the failure.
std::optional<slurm::Refusal> fail(const slurm::WholeJob& job) {
    const auto configuration = slurm::configuration();
    if (!configuration) return slurm::Refusal{"slurmctld does not answer"};
    const auto has_the_code = [](const std::string& codes) {
        return !codes.empty() && RangeSet::parse(codes).value_or(RangeSet(0, 255)).contains(128 + SIGKILL);
    };
    return slurm::fail_job(job, std::ranges::none_of(configuration->requeuing_exit_codes, has_the_code));
}

std::optional<slurm::Refusal> requeue(const slurm::WholeJob& job, const JobPlan& plan) {
    enter_requeue(plan);
    set_output_aside(plan);
    return slurm::requeue(job.leader);
}

// For a run that is over. A requeued job waits for its old credentials to expire, so its nodes can be
// excluded without a hold.
JobEnd end_of(const slurm::WholeJob& job, const JobPlan& plan, bool was_asked_for) {
    if (job.restarts > plan.restarts) {
        if (job.is_pending) exclude(job, plan.excluded);
        return was_asked_for && plan.action == JobAction::requeued ? JobEnd::requeued : JobEnd::by_others;
    }
    if (was_asked_for) put_output_back(plan);
    return was_asked_for && job.has_failed ? JobEnd::failed : JobEnd::by_others;
}

}  // namespace

PlanEnd::Reply serve(const PlanEnd& request, UniqueFd /*none*/) {
    const auto job = slurm::whole_job(request.job);
    if (!job) return std::nullopt;
    JobPlan plan{job->is_running ? JobAction::failed : JobAction::none, job->restarts};
    if (!job->is_running || !request.most_requeues) return plan;
    const auto configuration = slurm::configuration();
    if (!configuration) return std::nullopt;
    const std::string obstacle = plan_requeue(request, *job, configuration->appends_output, plan);
    if (!obstacle.empty())
        return JobPlan{.action = JobAction::failed, .restarts = job->restarts, .why_not_requeued = obstacle};
    plan.action = JobAction::requeued;
    return plan;
}

// Slurm accepts both requests for a job that has just ended, so only its state tells what came of them.
EndJob::Reply serve(const EndJob& request, UniqueFd /*none*/) {
    const JobPlan& plan = request.plan;
    const auto goes_on = [&](const slurm::WholeJob& job) {
        return job.is_running && job.restarts == plan.restarts;
    };
    auto job = slurm::whole_job(request.job);
    if (!job) return std::nullopt;
    if (!goes_on(*job)) return end_of(*job, plan, request.is_retry);

    auto refusal = plan.action == JobAction::requeued ? requeue(*job, plan) : fail(*job);
    if (refusal && refusal->is_final && plan.action == JobAction::requeued) {
        log_notice(fmt::format("job {} could not be requeued: {}", job->leader, refusal->text));
        put_output_back(plan);
        refusal = fail(*job);
    }
    job = slurm::whole_job(request.job);
    if (job && !goes_on(*job)) return end_of(*job, plan, true);
    if (refusal) log_notice(fmt::format("job {} could not be ended: {}", request.job, refusal->text));
    return refusal && refusal->is_final ? std::optional(JobEnd::refused) : std::nullopt;
}

AddComment::Reply serve(const AddComment& request, UniqueFd /*none*/) {
    const auto job = slurm::whole_job(request.job);
    if (!job) return {};
    std::optional text = request.is_admins ? job->admin_comment : job->comment;
    if (!request.in_place_of.empty() && text->ends_with(request.in_place_of))
        text->replace(text->size() - request.in_place_of.size(), std::string::npos, request.line);
    else
        text = job->is_running ? appended_comment(*text, request.line, job->restarts) : std::nullopt;
    return {true, text ? slurm::set_comment(job->components.front().address, *text, request.is_admins)
                       : std::nullopt};
}

bool serve(const MayInspect& request, UniqueFd /*none*/) {
    return slurm::may_inspect(request.job);
}

}  // namespace pmix_watch::worker
