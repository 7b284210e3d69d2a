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
    // Slurm's PMIx needs no srun. Its PMI-2 and libpmi.so do.
    if (entry.server_port == 0) note(fact::ServerCanStop{});
    if (pmi_watch) entry.pmi.watch = std::make_shared<UniqueFd>(std::move(pmi_watch));
    roster_.program.directory = step_.directory;
    if (entry.server_port != 0 && !roster_.directories_after) describe_server(started);
    note_only(++tasks_started_ < step_.started.local_tasks, fact::TasksPending{});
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

void SrunSource::task_exited(pid_t pid, Ending ending) {
    const auto host = hosts_.extract(pid);
    if (!host) return rank_ended(pid, ending);
    settle_children(host.mapped().launcher, *host.mapped().runtime, ending.exit);
    listener(Event::process_ended);
}

void SrunSource::update(FoundLaunch& found) {
    // A wrapper that ends with its launcher has nothing to add to what the ranks showed.
    constexpr Millis time_for_a_wrapper_to_end{1000};
    const pid_t task = found.task, launcher = found.root;
    if (found.exit && hosts_.contains(task) && hosts_[task].exit->has_ended())
        restore_task(task, hosts_[task].launcher);
    if (!hosts_.contains(task)) {
        if (!found.exit || found.exit->fd() < 0 || std::ranges::count(roster_.with_live_ranks(), task) == 0)
            return;
        Host& host = hosts_[task];
        host.task = drop_rank(task).value_or(RankEntry());
        host.launcher = launcher;
        host.runtime = found.runtime;
        host.exit = found.exit;
        host.exit_watch.emplace(found.exit->fd(), [=, this] {
            loop().after(time_for_a_wrapper_to_end,
                         lifeline_.guard([=, this] { restore_task(task, launcher); }));
            hosts_.at(task).exit_watch.reset();
        });
    }
    if (hosts_[task].launcher == launcher)
        return take_children(found, number(hosts_[task].task.rank), step_.task_count);
    note(fact::unwatched("a task runs more than one of " + found.runtime->words.title +
                         "'s launchers at once"));
}

void SrunSource::restore_task(pid_t task, pid_t launcher) {
    if (has_ended() || !hosts_.contains(task) || hosts_[task].launcher != launcher) return;
    drop_children(launcher);
    add_rank(hosts_.extract(task).mapped().task);
    if (hosts_.empty()) roster_.rank_count = step_.task_count;
    if (hosts_.empty() && step_.nodes_known) note_only(false, fact::Restraint{});
}

void SrunSource::restore_task_of(pid_t root, bool unless_ranks_live) {
    const auto host = std::ranges::find(hosts_, root, [](const auto& one) { return one.second.launcher; });
    if (host != hosts_.end() && !(unless_ranks_live && has_live_children(root)))
        restore_task(host->first, root);
}

void SrunSource::prove_a_script() {
    note(fact::HostsLauncher{});
    listener(Event::proved_a_script);
}

}  // namespace pmix_watch
