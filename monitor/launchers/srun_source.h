#pragma once

#include "launchers/rank_source.h"

namespace pmix_watch {

// The step's own tasks are the ranks.
class SrunSource final : public RankSource {
public:
    explicit SrunSource(const StepProfile& step);

    KillBy kill_by() const override { return KillBy::step; }

    void task_started(const TaskForked& forked, const TaskStarted& started, UniqueFd pmi_watch);
    void task_exited(pid_t pid, Ending ending) { rank_ended(pid, ending); }
    void prove_a_script();

private:
    void describe_server(const TaskStarted& started);
};

}  // namespace pmix_watch
