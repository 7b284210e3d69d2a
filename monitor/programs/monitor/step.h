#pragma once

#include "launchers/launcher_tracker.h"
#include "launchers/script_source.h"
#include "launchers/srun_source.h"
#include "programs/monitor/site_policy.h"
#include "programs/monitor/status_server.h"

namespace pmix_watch {

// The monitor of one Slurm step on one node. It turns the plugin's events into launches, and ends the process
// when the tasks have ended and no launch has anything left to do.
class Step {
public:
    Step(StepStarted started, SiteSettings site, UniqueFd parked_stderr);

    void take(const TaskForked& event);
    void take(const TaskStarted& event, UniqueFd pmi_watch);
    void take(const TaskExited& event);
    void plugin_left();

private:
    struct Task {
        std::optional<TaskForked> forked;
        std::optional<TaskStarted> started;
        UniqueFd pmi_watch;
        bool is_listed = false;
    };

    void watch_script(Settings settings);
    void repeat_requeue_message();
    void list_if_ready(Task& task);
    bool add_launch(const std::shared_ptr<RankSource>& source);
    void receive(const Address& from, uint32_t to_launch, Message message);
    bool leads_for_mpirun(const Address& from, pid_t launcher) const;
    void look_for_untold_exits(bool were_gone);
    void tasks_ended();
    void leave_with_job(Millis pause);
    void review();
    void exit_when_quiet();

    StepProfile profile_;
    SiteSettings site_;
    UserStderr user_stderr_;
    std::optional<Channel> channel_;
    Context context_;
    // The tasks are at most one of these.
    std::shared_ptr<SrunSource> ranks_;
    std::shared_ptr<DaemonSource> daemon_;
    std::shared_ptr<ScriptSource> script_;
    Launches launches_;
    LauncherTracker tracker_;
    std::optional<StatusServer> status_server_;

    std::map<uint32_t, Task> tasks_;
    uint32_t tasks_exited_ = 0;
    bool tasks_ended_ = false;
    std::optional<Instant> done_at_;
    Timer review_{loop(), [this] { review(); }};
};

}  // namespace pmix_watch
