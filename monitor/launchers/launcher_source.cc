#include "launchers/launcher_source.h"

#include <csignal>

#include "runtime/mpi/launchers.h"

namespace pmix_watch {
namespace {

constexpr Millis patience_with_hello{500};

uint32_t count_in(const FoundRank& rank, std::string_view names, uint32_t otherwise) {
    return parse_number<uint32_t>(value_of(rank.variables, names)).value_or(otherwise);
}

}  // namespace

bool LauncherSource::update(FoundLaunch& found) {
    if (has_ended() || launcher_ended_) return false;
    if (!found.program.name.empty()) {
        roster_.program = found.program;
        name_ = base_name(found.program.name);
    }
    if (found.runtime == nullptr) roster_.launchers = found.launchers;
    forked_self_ = found.forked_self;
    for (FoundRank& rank : found.new_ranks) {
        if (const std::string directory = value_of(rank.variables, "PMIX_SERVER_TMPDIR"); !directory.empty())
            roster_.directories.server = directory;
        roster_.rank_count = std::max<uint64_t>(
            roster_.rank_count, count_in(rank, "OMPI_COMM_WORLD_SIZE PMI_SIZE MV2_COMM_WORLD_SIZE", 0));
        ranks_expected_ =
            count_in(rank, "OMPI_COMM_WORLD_LOCAL_SIZE MPI_LOCALNRANKS MV2_COMM_WORLD_LOCAL_SIZE", 1);
    }
    take_children(found);

    if (!roster_.ranks.empty() && roster_.rank_count == 0 && !launcher_named(name_))
        found.unwatched = "the launcher " + printable(name_, 64) + " does not say how many ranks it starts";
    has_reaped_ = found.has_reaped;
    ran_srun_ |= !found.srun.empty();
    // Hydra starts all its ranks in the daemons' step.
    if (ran_srun_ && found.launcher == Launcher::hydra && roster_.ranks.empty()) ranks_expected_ = 0;
    weigh_unseen_ranks(has_reaped_);
    note_only(!found.srun.empty() && !has_daemon_step_, fact::SrunPending{found.srun});
    if (step_.nodes_known || !found.unwatched.empty())
        note_only(!found.unwatched.empty(), fact::unwatched(found.unwatched));
    return !found.new_ranks.empty();
}

void LauncherSource::weigh_unseen_ranks(bool some_may_be_gone) {
    note_only(some_may_be_gone && awaits_ranks(), fact::RanksUnseen{});
}

void LauncherSource::launcher_ended(Exit exit) {
    if (std::exchange(launcher_ended_, true) || has_ended()) return;
    // prted does its work in a forked copy, and reports that one's crash as a mere exit code.
    if (const Exit inner = forked_self_ ? forked_self_->exit() : Exit();
        exit.failed() && exit.kind == Exit::Kind::code && inner.kind == Exit::Kind::signal)
        exit = inner;
    roster_.launchers.clear();
    roster_.launcher_failed = exit.failed();
    listener(Event::process_ended);
    note_end_of_launcher({printable(name_, 64), exit});
}

DaemonSource::DaemonSource(const StepProfile& step)
    : LauncherSource(step, {step.launcher, join(step.started.command, " "), step.started.at, 0, step.nodes}) {
    if (!step.origin) note(fact::ServerCanStop{});
    // A daemon may die before it is ever seen.
    roster_.program = step.program();
    name_ = base_name(roster_.program.name);
}

void DaemonSource::note_end_of_launcher(const fact::DaemonExit& ending) {
    if (ending.exit.failed()) note(ending);
    weigh_unseen_ranks(true);
}

ChildSource::ChildSource(const StepProfile& step, uint32_t number, const FoundLaunch& found)
    : LauncherSource(step, {found.launcher, found.command, Clock::now(), number, NodeSet(step.address.node),
                            found.settings_text}),
      root_(found.root),
      runtime_(found.runtime),
      root_is_shell_(found.kin.is_shell),
      exit_(found.exit),
      exit_watch_(std::in_place, exit_->fd(), [this] {
          launcher_ended(exit_->exit());
          exit_watch_.reset();
      }) {}

void ChildSource::note_daemon_step() {
    has_daemon_step_ = true;
    note_only(false, fact::SrunPending{});
}

// Slurm kills whatever outlives the step's tasks.
void ChildSource::note_end_of_tasks() {
    launcher_ended(exit_->has_ended() ? exit_->exit() : Exit{Exit::Kind::signal, SIGKILL});
}

// A framework may kill the workers that it is done with.
void ChildSource::finish_without_root() {
    if (!roster_.with_live_ranks().empty()) return;
    for (RankEntry& rank : roster_.ranks)
        if (rank.ending && rank.ending->exit.kind == Exit::Kind::signal &&
            (rank.ending->exit.value == SIGKILL || rank.ending->exit.value == SIGTERM))
            rank.ending->exit = {};
    launcher_ended({});
}

void ChildSource::withdraw() {
    drop_children(root_);
    launcher_ended({});
}

void ChildSource::note_end_of_launcher(const fact::DaemonExit& given) {
    const fact::DaemonExit ending{given.name, root_is_shell_ ? Exit() : given.exit};
    if (runtime_ != nullptr)
        settle_children(root_, *runtime_, ending.exit);
    else if (ending.exit.failed())
        note(fact::LauncherExit{ending});
    if (ending.exit == Exit{Exit::Kind::code, 0}) note(fact::LauncherSucceeded{});
    weigh_unseen_ranks(has_reaped_);
    on_launcher_ended();
    if (!awaits_daemon_step()) return end_after_launcher();
    loop().after(patience_with_hello, lifeline_.guard([this] { end(); }));
}

}  // namespace pmix_watch
