#include "launchers/srun_source.h"

#include <fmt/core.h>

#include "runtime/mpi/launchers.h"

namespace pmix_watch {

SrunSource::SrunSource(const StepProfile& step)
    : RankSource(step, {Launcher::srun, join(step.started.command, " "), step.started.at, 0, step.nodes}) {
    roster_.program = step.program();
    roster_.rank_count = step.task_count;
    note(fact::TasksPending{});
}

void SrunSource::task_started(const TaskForked& forked, const TaskStarted& started, UniqueFd pmi_watch) {
    RankEntry entry{
        Rank{parse_number<uint32_t>(value_of(started.variables, "SLURM_PROCID")).value_or(forked.rank)},
        forked.pid};
    // A step inherits these from an outer one, whose server is not its own.
    if (step_.variable("SLURM_MPI_TYPE").starts_with("pmix"))
        entry.server_port = pmix_port_in(started.variables);
    if (pmi_watch) entry.pmi.watch = std::make_shared<UniqueFd>(std::move(pmi_watch));
    roster_.program.directory = step_.directory;
    if (entry.server_port != 0 && !roster_.directories_after) describe_server(started);
    note_only(roster_.ranks.size() + 1 < step_.started.local_tasks, fact::TasksPending{});
    add_rank(std::move(entry));
}

// What Slurm's PMIx server has told the task.
void SrunSource::describe_server(const TaskStarted& started) {
    roster_.directories_after = elapsed(step_.started.at, started.at);
    roster_.directories.server = value_of(started.variables, "PMIX_SERVER_TMPDIR");
    roster_.directories.client_base = step_.variable("SLURM_PMIX_TMPDIR");
    roster_.directories.client_name =
        fmt::format("spmix_appdir_{}_{}.{}", step_.started.user.uid, step_.address.job, step_.address.step);
    if (const std::string version = value_of(started.variables, "PMIX_VERSION"); !version.empty())
        note(fact::Version{"pmix_server", printable(version, 64)});

    const bool is_heterogeneous = step_.task_count > step_.started.total_tasks;
    if (is_heterogeneous && parse_number<uint64_t>(value_of(started.variables, "SLURM_NODEID")) !=
                                step_.nodes.index_of(step_.address.node))
        note(fact::NodeMisplaced{});
}

void SrunSource::prove_a_script() {
    note(fact::HostsLauncher{});
    listener(Event::proved_a_script);
}

}  // namespace pmix_watch
