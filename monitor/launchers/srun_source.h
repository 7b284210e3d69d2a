#pragma once

#include "launchers/rank_source.h"

namespace pmix_watch {

// The step's own tasks are the ranks. While a task runs a group's launcher, that one's ranks stand in for it.
class SrunSource final : public RankSource {
public:
    explicit SrunSource(const StepProfile& step);

    KillBy kill_by() const override { return KillBy::step; }

    void task_started(const TaskForked& forked, const TaskStarted& started, UniqueFd pmi_watch);
    void task_exited(pid_t pid, Ending ending);
    void update(FoundLaunch& found);
    void prove_a_script();
    // The task is a rank again, since this root has none.
    void restore_task_of(pid_t root, bool unless_ranks_live);

private:
    struct Host {
        RankEntry task;
        pid_t launcher = 0;
        const GroupRuntime* runtime = nullptr;
        std::shared_ptr<ExitWatch> exit;
        std::optional<ReadWatch> exit_watch;
    };

    void describe_server(const TaskStarted& started);
    void restore_task(pid_t task, pid_t launcher);

    size_t tasks_started_ = 0;
    std::map<pid_t, Host> hosts_;  // by task
};

}  // namespace pmix_watch
