#include "launchers/step_profile.h"

#include "base/text.h"
#include "record/compose.h"
#include "runtime/mpi/launchers.h"
#include "slurm/step_id.h"

namespace pmix_watch {
namespace {

std::optional<Address> parse_origin(std::string_view text) {
    const auto parts = split(text, '/');
    if (parts.size() != 3 || NodeSet::parse(parts[0]) != NodeSet(parts[0])) return std::nullopt;
    const auto job = parse_number<uint32_t>(parts[1]);
    const auto step = parse_number<uint32_t>(parts[2]);
    if (!job || !step) return std::nullopt;
    return Address{std::string(parts[0]), *job, *step};
}

// The daemon may stand behind a wrapper, such as a container's runtime.
std::optional<Launcher> launcher_of_daemons(const std::vector<std::string>& command) {
    for (const std::string& word : command)
        if (is_daemon(base_name(word)) && &word != &command.back()) return launcher_named(base_name(word));
    return std::nullopt;
}

}  // namespace

StepProfile::StepProfile(StepStarted event)
    : started(std::move(event)),
      address{started.node, started.job, started.step},
      nodes(started.node),
      task_count(started.total_tasks) {
    if (slurm::runs_script(started.step)) {
        tasks = Tasks::script;
        return;
    }
    if (const auto of_daemons = launcher_of_daemons(started.command)) {
        tasks = Tasks::daemons;
        launcher = *of_daemons;
        origin = parse_origin(variable(origin_variable));
    }
    if (const auto all_tasks = parse_number<uint32_t>(variable("SLURM_STEP_NUM_TASKS"));
        all_tasks > started.total_tasks) {
        task_count = all_tasks.value_or(0);
        address.job = parse_number<uint32_t>(variable("SLURM_JOB_ID")).value_or(started.job);
    }
    const auto listed = NodeSet::parse(variable("SLURM_STEP_NODELIST"));
    nodes_known = listed && listed->contains(started.node);
    if (listed && nodes_known) nodes = *listed;
}

LaunchSetup StepProfile::setup_for(Launcher of, Instant at) const {
    const uint64_t position = nodes.index_of(address.node).value_or(0);
    const bool is_whole_step = of == launcher;
    LaunchSetup setup{started.user, started.settings, of, at, started.stepd, address.node};
    setup.spans_nodes = nodes.size() > 1 || of != Launcher::srun;
    setup.is_first_node = position == 0 || !is_whole_step;
    // Each node checks three names, so that together they check them all.
    NodeSet names(address.node);
    names.insert(origin ? origin->node : nodes.at(0));
    names.insert(nodes.at((position + 1) % nodes.size()));
    setup.names_to_check = names.names();
    setup.scratch_directories = {variable("TMPDIR").starts_with('/') ? variable("TMPDIR") : "/tmp",
                                 "/dev/shm"};
    setup.abort_port = parse_number<uint16_t>(variable("SLURM_PMIXP_ABORT_AGENT_PORT")).value_or(0);
    return setup;
}

Record StepProfile::blank_record(Launcher of, const std::string& command) const {
    Record record;
    record.id = {address.job, slurm::step_name(address.step)};
    // Slurm tells only a batch step of earlier runs.
    record.restart_count =
        std::max(started.restart_count, parse_number<uint32_t>(variable("SLURM_RESTART_COUNT")).value_or(0));
    record.array = started.array;
    record.cluster = printable(variable("SLURM_CLUSTER_NAME"));
    record.partition = printable(variable("SLURM_JOB_PARTITION"));
    record.job_name = printable(variable("SLURM_JOB_NAME"));
    record.uid = started.user.uid;
    record.command = printable(command, 1024);
    record.launcher = of;
    record.started_at = wall_time_now();
    record.settings = settings_in_force(started.settings);
    record.versions = {{"pmix_watch", PMIX_WATCH_VERSION}, {"slurm", started.slurm_version}};
    return record;
}

}  // namespace pmix_watch
