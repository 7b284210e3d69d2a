#include "programs/monitor/launch_setup.h"

#include "record/compose.h"
#include "slurm/api.h"

namespace pmix_watch {

LaunchSetup setup_of(const StepProfile& step, const RankSource::Origin& origin, const Settings& settings) {
    const uint64_t position = step.nodes.index_of(step.address.node).value_or(0);
    LaunchSetup setup{step.started.user, settings,           origin.launcher,
                      origin.started,    step.started.stepd, step.address.node};
    setup.spans_nodes = step.nodes.size() > 1 || origin.launcher != Launcher::srun;
    setup.is_first_node = position == 0 || origin.nodes != step.nodes;
    // Each node checks three names, so that together they check them all.
    NodeSet names(step.address.node);
    names.insert(step.origin ? step.origin->node : step.nodes.at(0));
    names.insert(step.nodes.at((position + 1) % step.nodes.size()));
    setup.names_to_check = names.names();
    setup.scratch_directories = {step.variable("TMPDIR").starts_with('/') ? step.variable("TMPDIR") : "/tmp",
                                 "/dev/shm"};
    setup.abort_port = parse_number<uint16_t>(step.variable("SLURM_PMIXP_ABORT_AGENT_PORT")).value_or(0);
    constexpr uint32_t slurms_default = 300;
    if (origin.launcher == Launcher::srun && step.variable("SLURM_MPI_TYPE").starts_with("pmix"))
        setup.pmix_patience = std::chrono::seconds(
            parse_number<uint32_t>(step.variable("SLURM_PMIX_TIMEOUT")).value_or(slurms_default));
    return setup;
}

History blank_history(const StepProfile& step, const RankSource::Origin& origin, const Settings& settings) {
    Record record;
    record.restart_count = step.started.restart_count;
    record.array = step.started.array;
    record.cluster = printable(step.variable("SLURM_CLUSTER_NAME"));
    record.partition = printable(step.variable("SLURM_JOB_PARTITION"));
    record.account = printable(step.variable("SLURM_JOB_ACCOUNT"));
    record.qos = printable(step.variable("SLURM_JOB_QOS"));
    record.job_name = printable(step.variable("SLURM_JOB_NAME"));
    record.uid = step.started.user.uid;
    record.command = printable(origin.command, 1024);
    record.launcher = origin.launcher;
    record.started_at = wall_time_now();
    record.settings = settings_in_force(settings);
    record.versions = {{"pmix_watch", PMIX_WATCH_VERSION}, {"slurm", step.started.slurm_version}};
    const std::string& version = step.started.slurm_version;
    return {record,
            settings,
            {origin.launcher, printable(step.variable("SLURM_MPI_TYPE"), 32), version,
             slurm::confuses_unsorted_components(version)}};
}

}  // namespace pmix_watch
