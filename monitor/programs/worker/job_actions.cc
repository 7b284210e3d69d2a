// Fails, requeues or comments on a whole job.
#include <fcntl.h>
#include <fmt/core.h>

#include <thread>

#include "base/files.h"
#include "base/log.h"
#include "programs/worker/serve.h"
#include "programs/worker/spare_nodes.h"

namespace pmix_watch::worker {
namespace {

constexpr std::chrono::minutes patience_with_a_release{10};

void log_failure(const std::optional<std::string>& error, const char* what, uint32_t job) {
    if (error) log_notice(fmt::format("job {} could not be {}: {}", job, what, *error));
}

void exclude(const slurm::WholeJob& job, const NodeSet& nodes) {
    for (const slurm::Component& component : job.components) {
        auto all = NodeSet::parse(component.excluded_nodes);
        if (nodes.empty() || (!all && !component.excluded_nodes.empty())) continue;
        NodeSet wanted = all.value_or(NodeSet());
        wanted.insert(nodes.without(NodeSet::listed(component.required_nodes)));
        log_failure(slurm::set_excluded_nodes(component.address, wanted.text()), "kept off its nodes",
                    job.leader);
    }
}

// Nodes can be excluded only while the job is pending. A requeue whose answer was lost may have held it too.
void exclude_and_release(uint32_t leader, const JobPlan& plan, bool was_confirmed) {
    for (const Instant end = Clock::now() + patience_with_a_release; Clock::now() < end;
         std::this_thread::sleep_for(std::chrono::seconds(2))) {
        const auto job = slurm::whole_job(leader);
        if (!job) continue;
        if (!job->is_pending || (!was_confirmed && job->restarts != plan.restarts + 1)) return;
        exclude(*job, plan.excluded);
        bool is_released = true;
        for (const slurm::Component& component : job->components)
            is_released &= !slurm::release(component.address);
        if (is_released) return;
    }
    log_failure("slurmctld kept refusing", "released", leader);
}

// The job's end is the monitor's too, so a process of its own sees this through.
bool requeue(uint32_t leader, const JobPlan& plan) {
    int ends[2];
    if (pipe2(ends, O_CLOEXEC) != 0) return false;
    const UniqueFd answer(ends[0]);
    UniqueFd answering(ends[1]);
    if (fork() == 0) {
        setsid();
        close(socket_fd);
        alarm(2 * std::chrono::seconds(patience_with_a_release).count());
        const auto error = slurm::requeue_and_hold(leader);
        log_failure(error, "requeued", leader);
        write_all(answering.get(), error ? "" : "done");
        answering.reset();
        exclude_and_release(leader, plan, !error);
        _exit(EXIT_SUCCESS);
    }
    answering.reset();
    return read_all(answer.get(), 16) == "done";
}

}  // namespace

PlanRequeue::Reply serve(const PlanRequeue& request, UniqueFd /*none*/) {
    const auto job = slurm::whole_job(request.job);
    if (!job) return std::nullopt;
    // Another launch of the job may have just requeued it.
    JobPlan plan{JobAction::failed, job->restarts - (job->is_pending && job->restarts > 0 ? 1 : 0)};
    if (!job->can_requeue)
        plan.why_not_requeued = "Slurm requeues only batch jobs that allow it";
    else if (plan.restarts >= request.most_requeues)
        plan.why_not_requeued =
            fmt::format("it has used up its requeues (requeues={})", request.most_requeues);
    if (!plan.why_not_requeued.empty()) return plan;

    plan.action = JobAction::requeued;
    if (request.to_avoid.empty()) return plan;
    const std::vector<slurm::Node> nodes = slurm::all_nodes();
    NodeSet used;
    for (const slurm::Component& component : job->components) used.insert(NodeSet::listed(component.nodes));
    for (const slurm::Component& component : job->components) {
        const NodeSet free = NodeSet::listed(slurm::nodes_of_partition(component.partition)).without(used);
        NodeSet spare = free;
        plan.excluded.insert(replaceable_nodes(component, request.to_avoid, nodes, spare));
        used.insert(free.without(spare));
    }
    return plan;
}

EndJob::Reply serve(const EndJob& request, UniqueFd /*none*/) {
    const JobPlan& plan = request.plan;
    auto job = slurm::whole_job(request.job);
    if (!job) return std::nullopt;
    if (job->is_running && job->restarts == plan.restarts && plan.action == JobAction::requeued) {
        if (requeue(job->leader, plan)) return JobAction::requeued;
        job = slurm::whole_job(request.job);
        if (!job) return std::nullopt;
    }
    // Another launch was first. The job's next run is none of this one's business.
    if (job->restarts > plan.restarts) {
        if (job->is_pending) exclude(*job, plan.excluded);
        return JobAction::requeued;
    }
    const auto error = slurm::fail_job(job->leader);
    if (!error || !job->is_running) return JobAction::failed;
    log_failure(error, "failed", job->leader);
    job = slurm::whole_job(request.job);
    if (!job) return std::nullopt;
    return job->is_running ? JobAction::none : JobAction::failed;
}

AddComment::Reply serve(const AddComment& request, UniqueFd /*none*/) {
    const auto job = slurm::whole_job(request.job);
    if (!job) return "slurmctld does not answer";
    const auto text =
        appended_comment(request.is_admins ? job->admin_comment : job->comment, request.line, job->restarts);
    if (!text || !job->is_running) return std::nullopt;
    return slurm::set_comment(job->components.front().address, *text, request.is_admins);
}

bool serve(const MayInspect& request, UniqueFd /*none*/) {
    return slurm::may_inspect(request.job);
}

}  // namespace pmix_watch::worker
