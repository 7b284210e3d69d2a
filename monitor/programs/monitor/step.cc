#include "programs/monitor/step.h"

#include <csignal>

#include "slurm/api.h"
#include "slurm/step_id.h"
#include "transport/worker_process.h"

namespace pmix_watch {
namespace {

using Tasks = StepProfile::Tasks;

constexpr Millis patience_with_workers = 2s;
constexpr Millis first_pause_between_job_checks = 5s;
constexpr Millis longest_pause_between_job_checks = 2min;
// Twice this is well within Slurm's UnkillableStepTimeout, after which it drains the node.
constexpr Millis pause_between_task_checks = 10s;
constexpr size_t most_launches = 256;

// Open MPI sends the output of its daemons' step to /dev/null.
UserStderr::Route route_of(Launcher launcher) {
    if (launcher == Launcher::openmpi) return UserStderr::Route::nowhere;
    return launcher == Launcher::hydra ? UserStderr::Route::through_mpirun : UserStderr::Route::to_user;
}

// Somebody's shell is asleep most of the time.
Settings in_step(const StepProfile& step, Settings settings) {
    if (step.address.step == slurm::interactive_step || !step.variable("SLURM_PTY_PORT").empty())
        settings.asleep = forever;
    return settings;
}

}  // namespace

Step::Step(StepStarted started, SiteSettings site, UniqueFd parked_stderr)
    : profile_(std::move(started)),
      site_(std::move(site)),
      user_stderr_(profile_.started.user, std::move(parked_stderr), profile_.address.job,
                   route_of(profile_.launcher)),
      channel_(std::in_place, profile_.started.user.uid, profile_.address,
               [this](const Address& from, uint32_t launch, Message message) {
                   receive(from, launch, std::move(message));
               }),
      context_{profile_, channel_.value(), user_stderr_, [this] { review_.start(0ms); }},
      ranks_(profile_.tasks == Tasks::ranks ? std::make_shared<SrunSource>(profile_) : nullptr),
      daemon_(profile_.tasks == Tasks::daemons ? std::make_shared<DaemonSource>(profile_) : nullptr),
      tracker_(profile_, context_.reader, Pace::of(profile_.started.settings).tick, daemon_, ranks_,
               {[this](const auto& source) { return add_launch(source); },
                [this] { return ranks_ && launches_.contains(0) && launches_.at(0).is_wired_up(); }}),
      status_server_(std::in_place, context_, launches_) {
    look_for_untold_exits(false);
    const Settings settings = in_step(profile_, profile_.started.settings);
    if (profile_.address.step == slurm::batch_step && settings.asleep != forever) watch_script(settings);
    if (ranks_) launches_.try_emplace(0, context_, ranks_, settings, Messenger::Duty::after_failure);
    if (!daemon_) return;
    const auto duty = profile_.origin ? Messenger::Duty::none : Messenger::Duty::after_failure;
    Launch& launch = launches_.try_emplace(0, context_, daemon_, settings, duty).first->second;
    if (launch.tree().position() != 0) return;
    if (profile_.origin)
        launch.join({*profile_.origin});
    else if (profile_.launcher == Launcher::hydra && profile_.address.step > 0)
        launch.join_earlier_step();
}

// The other limits are for launches.
void Step::watch_script(Settings settings) {
    settings.idle = settings.busy = settings.outside = forever;
    settings.trace = settings.slow = false;
    script_ = std::make_shared<ScriptSource>(profile_);
    launches_.try_emplace(ScriptSource::launch_number, context_, script_, settings,
                          Messenger::Duty::until_the_end);
}

void Step::take(const TaskForked& event) {
    tasks_[event.task].forked = event;
    list_if_ready(tasks_[event.task]);
}

void Step::take(const TaskStarted& event, UniqueFd pmi_watch) {
    if (event.task >= profile_.started.local_tasks) return;
    if (profile_.directory.empty()) profile_.directory = event.directory;
    profile_.started.restart_count = event.restart_count;
    if (event.task == 0) repeat_requeue_message();
    Task& task = tasks_[event.task];
    task.started = event;
    task.pmi_watch = std::move(pmi_watch);
    list_if_ready(task);
}

// The job's output begins anew.
void Step::repeat_requeue_message() {
    const StepStarted& step = profile_.started;
    if (step.restart_count == 0 || step.settings.action != OnStall::requeue ||
        profile_.nodes.at(0) != step.node)
        return;
    const worker::TakeRequeueNote request{profile_.address.job, profile_.record_folder(),
                                          profile_.has_report_dir()};
    call_new_worker({step.user}, request, patience_with_workers,
                    [this](const std::optional<std::string>& note) {
                        if (!note || note->empty()) return;
                        Lines lines{"This job runs again after a stall. Its last run was told:"};
                        for (const std::string_view line : split(*note, '\n'))
                            lines.push_back("| " + std::string(line));
                        user_stderr_.say(message_text(std::move(lines), {}, {}), [](bool) {});
                    });
}

void Step::list_if_ready(Task& task) {
    if (!task.forked || !task.started || std::exchange(task.is_listed, true)) return;
    if (ranks_) ranks_->task_started(*task.forked, *task.started, std::move(task.pmi_watch));
    if (script_) script_->task_started(task.forked->pid);
    tracker_.add_task(task.forked->pid);
    task = {.forked = task.forked, .is_listed = true};
}

void Step::take(const TaskExited& event) {
    Task& task = tasks_[event.task];
    if (!task.started) task.started.emplace();
    list_if_ready(task);
    const pid_t pid = task.forked.value_or(TaskForked()).pid;
    const Exit exit = Exit::from_wait_status(event.wait_status);
    if (ranks_) ranks_->task_exited(pid, {exit, event.at});
    if (script_) script_->task_exited({exit, event.at});
    tracker_.task_exited(pid, exit);
    if (++tasks_exited_ < profile_.started.local_tasks) return;
    user_stderr_.last_task_exited(event.holding);
    tasks_ended();
}

// An exit is told after the task's epilog, which may take long. So only stderr is let go, and no status
// guessed.
void Step::look_for_untold_exits(bool were_gone) {
    loop().after(pause_between_task_checks, [this, were_gone] {
        if (tasks_ended_) return;
        const auto is_gone = [](const auto& task) {
            return task.second.forked && kill(task.second.forked->pid, 0) != 0;
        };
        const bool are_gone =
            tasks_.size() == profile_.started.local_tasks && std::ranges::all_of(tasks_, is_gone);
        return are_gone && were_gone ? user_stderr_.close() : look_for_untold_exits(are_gone);
    });
}

void Step::plugin_left() {
    user_stderr_.last_task_exited(false);
    tasks_ended();
}

void Step::tasks_ended() {
    if (std::exchange(tasks_ended_, true)) return;
    tracker_.stop();
    if (ranks_) ranks_->end();
    if (daemon_) daemon_->end();
    if (script_) script_->end();
    for (auto& [number, launch] : launches_) launch.note_end_of_script();
    if (profile_.address.job != profile_.started.job) leave_with_job(first_pause_between_job_checks);
    review();
}

// The launch awaits the end of the job that the environment names, which may be any job at all.
void Step::leave_with_job(Millis pause) {
    loop().after(pause, [this, pause] {
        in_background([job = profile_.started.job] { return slurm::job_is_over(job); },
                      [this, pause](bool is_over) {
                          if (!is_over)
                              return leave_with_job(std::min(2 * pause, longest_pause_between_job_checks));
                          for (auto& [number, launch] : launches_) launch.give_up_waiting();
                      });
    });
}

bool Step::add_launch(const std::shared_ptr<RankSource>& source) {
    if (launches_.size() >= most_launches) return false;
    if (ranks_) ranks_->prove_a_script();
    UserTexts of_user = profile_.started.user_texts;
    of_user.variable = source->origin().settings_text.value_or(of_user.variable);
    const auto resolved = site_.below(of_user);
    if (!resolved) return false;
    for (const std::string& error : resolved->user_errors)
        source->note(fact::unwatched(printable(std::string(settings_variable) + " is wrong: " + error, 512)));
    launches_.try_emplace(source->origin().number, context_, source, in_step(profile_, resolved->settings),
                          Messenger::Duty::until_the_end);
    context_.review();
    return true;
}

// Whether that step of daemons has the same mpirun as this one, and no monitor watches the mpirun itself.
bool Step::leads_for_mpirun(const Address& from, pid_t launcher) const {
    return daemon_ && !profile_.origin && from.job == profile_.address.job && launcher != 0 &&
           launcher == profile_.parent && launches_.contains(0) && !launches_.at(0).tree().mpirun();
}

void Step::receive(const Address& from, uint32_t to_launch, Message message) {
    const auto* hello = std::get_if<Hello>(&message);
    if (hello != nullptr && leads_for_mpirun(from, hello->launcher))
        launches_.at(0).admit(from, hello->nodes);
    else if (hello != nullptr)
        tracker_.match_daemon_step(hello->launcher, [this, from, nodes = hello->nodes](ChildSource* mpirun) {
            if (mpirun == nullptr) return context_.channel.send(0, from, Welcome{false}, [](bool) {});
            mpirun->note_daemon_step();
            launches_.at(mpirun->origin().number).admit(from, nodes);
            tracker_.hurry();
        });
    else if (const auto* pulse = std::get_if<Pulse>(&message); pulse != nullptr && (ranks_ || daemon_))
        (ranks_ ? static_cast<RankSource&>(*ranks_) : *daemon_)
            .note_child_step(pulse->parent, {Clock::now() - std::min(pulse->since_progress, longest_duration),
                                             pulse->sleeps});
    else if (const auto* inquiry = std::get_if<Inquiry>(&message); inquiry != nullptr && status_server_)
        status_server_->take(inquiry->question, to_launch);
    else if (const auto launch = launches_.find(to_launch); launch != launches_.end())
        launch->second.receive(from, std::move(message));
}

void Step::review() {
    std::erase_if(launches_, [](const auto& launch) { return launch.second.is_done(); });
    if (script_) script_->note_launches(launches_.size() > 1);
    auto need = UserStderr::Need::none;
    for (const auto& [number, launch] : launches_) need = std::max(need, launch.need_of_stderr());
    user_stderr_.set_need(need);
    if (tasks_ended_ && launches_.empty()) exit_when_quiet();
}

void Step::exit_when_quiet() {
    if (!done_at_) done_at_ = Clock::now();
    const bool is_quiet =
        new_workers_at_work() == 0 && !user_stderr_.is_writing() && context_.channel.is_idle();
    if (!is_quiet && Clock::now() - *done_at_ < patience_with_workers) return review_.start(10ms);
    status_server_.reset();
    channel_.reset();
    sweep_dead_inboxes();
    std::_Exit(EXIT_SUCCESS);
}

}  // namespace pmix_watch
