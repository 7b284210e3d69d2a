#include "programs/monitor/step.h"

#include <fmt/core.h>

#include "base/text.h"

namespace pmix_watch {
namespace {

using namespace std::chrono_literals;
using Tasks = StepProfile::Tasks;

constexpr Millis patience_with_errands = 2s;
constexpr Millis errand_poll = 10ms;

}  // namespace

Step::Step(StepStarted started)
    : profile_(std::move(started)),
      voice_(profile_),
      channel_(std::in_place, profile_.started.user.uid, profile_.address,
               [this](const Address& from, uint32_t launch, Message message) {
                   receive(from, launch, std::move(message));
               }),
      context_{profile_, channel_.value(), voice_, {}, {}, [this] { review_.start(0ms); }},
      scout_(context_, launches_),
      desk_(std::in_place, context_, launches_) {
    if (profile_.tasks == Tasks::script) return;
    Launch& own =
        launches_.try_emplace(0, context_, 0, profile_.launcher, join(profile_.started.command, " "))
            .first->second;
    Roster& roster = own.lookout().roster();
    roster.program = {profile_.started.command.empty() ? "" : profile_.started.command.front(), "",
                      profile_.variable("PATH"), profile_.variable("LD_LIBRARY_PATH")};
    if (profile_.tasks == Tasks::ranks) roster.rank_count = profile_.task_count;
    if (profile_.origin && own.tree().position() == 0)
        own.greet(*profile_.origin, parse_number<pid_t>(profile_.variable(parent_variable)).value_or(0));
}

Launch* Step::own_launch() {
    const auto own = launches_.find(0);
    return own != launches_.end() ? &own->second : nullptr;
}

void Step::take(const TaskForked& event) {
    tasks_[event.task].forked = event;
    list_if_ready(tasks_[event.task]);
}

void Step::take(const TaskStarted& event, UniqueFd pmi_watch) {
    if (event.task >= profile_.started.local_tasks) return;
    if (profile_.directory.empty()) profile_.directory = event.directory;
    Task& task = tasks_[event.task];
    RankEntry& entry = task.started.emplace();
    entry.rank =
        Rank{parse_number<uint32_t>(value_of(event.variables, "SLURM_PROCID")).value_or(task.forked.rank)};
    // A step inherits these from an outer one, whose server is not its own.
    if (profile_.variable("SLURM_MPI_TYPE").starts_with("pmix"))
        entry.server_port = port_of_uri(value_of(event.variables, "PMIX_SERVER_URI2"));
    if (pmi_watch) entry.pmi.watch = std::make_shared<UniqueFd>(std::move(pmi_watch));
    if (Launch* own = own_launch()) {
        own->lookout().roster().program.directory = event.directory;
        if (entry.server_port != 0 && profile_.tasks == Tasks::ranks) describe_ranks(event, own->lookout());
    }
    list_if_ready(task);
}

// What Slurm's PMIx server has told the task.
void Step::describe_ranks(const TaskStarted& event, Lookout& lookout) {
    Roster& roster = lookout.roster();
    if (roster.directories_after) return;
    roster.directories_after = elapsed(profile_.started.at, event.at);
    roster.server_directory = value_of(event.variables, "PMIX_SERVER_TMPDIR");
    const std::string base = profile_.variable("SLURM_PMIX_TMPDIR");
    roster.other_directories = {fmt::format("{}/spmix_appdir_{}_{}.{}", base.empty() ? "/tmp" : base,
                                            profile_.started.user.uid, profile_.address.job,
                                            profile_.address.step)};
    if (const std::string version = value_of(event.variables, "PMIX_VERSION"); !version.empty())
        lookout.note({Topic::version, "pmix_server", printable(version, 64)});
    const bool is_heterogeneous = profile_.task_count > profile_.started.total_tasks;
    if (is_heterogeneous && parse_number<uint64_t>(value_of(event.variables, "SLURM_NODEID")) !=
                                profile_.nodes.index_of(profile_.address.node))
        lookout.note({Topic::node_misplaced});
}

void Step::list_if_ready(Task& task) {
    if (task.forked.pid == 0 || !task.started || std::exchange(task.is_listed, true)) return;
    task.started->pid = task.forked.pid;
    if (Launch* own = profile_.tasks == Tasks::ranks ? own_launch() : nullptr)
        own->lookout().add_rank(*task.started);
    task.started->pmi = {};
    scout_.add_task(task.forked.pid);
}

void Step::take(const TaskExited& event) {
    Task& task = tasks_[event.task];
    if (!task.started) task.started = RankEntry{Rank{task.forked.rank}};
    list_if_ready(task);
    const Exit exit = Exit::from_wait_status(event.wait_status);
    if (Launch* own = own_launch()) own->lookout().rank_ended(task.forked.pid, {exit, event.at});
    scout_.task_exited(task.forked.pid, exit);
    if (++tasks_exited_ < profile_.started.local_tasks) return;
    voice_.last_task_exited(event.holding);
    tasks_ended();
}

void Step::plugin_left() {
    voice_.last_task_exited(false);
    tasks_ended();
}

void Step::tasks_ended() {
    if (std::exchange(tasks_ended_, true)) return;
    scout_.stop();
    if (Launch* own = own_launch()) own->end();
    for (auto& [id, launch] : launches_) launch.note_end_of_script();
    review();
}

void Step::receive(const Address& from, uint32_t to_launch, Message message) {
    const auto launch = launches_.find(to_launch);
    if (const auto* hello = std::get_if<Hello>(&message))
        scout_.take(from, *hello);
    else if (const auto* inquiry = std::get_if<Inquiry>(&message); inquiry != nullptr && desk_)
        desk_->take(inquiry->question, to_launch);
    else if (launch != launches_.end())
        launch->second.receive(from, std::move(message));
}

void Step::review() {
    std::erase_if(launches_, [](const auto& launch) { return launch.second.is_done(); });
    voice_.set_needed(std::any_of(launches_.begin(), launches_.end(),
                                  [](const auto& launch) { return launch.second.needs_voice(); }));
    if (tasks_ended_ && launches_.empty()) exit_when_quiet();
}

void Step::exit_when_quiet() {
    if (!done_at_) done_at_ = Clock::now();
    const bool is_quiet = errands_under_way() == 0 && !voice_.is_writing() && context_.channel.is_idle();
    if (!is_quiet && Clock::now() - *done_at_ < patience_with_errands) return review_.start(errand_poll);
    desk_.reset();
    channel_.reset();
    sweep_dead_inboxes();
    std::_Exit(EXIT_SUCCESS);
}

}  // namespace pmix_watch
