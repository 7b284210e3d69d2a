// Ranks that are the children of a launcher, or of one of its daemons.
#pragma once

#include "launchers/rank_source.h"

namespace pmix_watch {

class LauncherSource : public RankSource {
public:
    // What a scan has found below the launcher. Returns whether ranks have come.
    bool update(FoundLaunch& found);
    bool awaits_ranks() const { return !has_ended() && roster_.ranks.size() < ranks_expected_; }
    void launcher_ended(Exit exit);
    bool has_launcher() const { return !launcher_ended_; }

protected:
    using RankSource::RankSource;

    virtual void note_end_of_launcher(const fact::DaemonExit& ending) = 0;
    void weigh_unseen_ranks(bool some_may_be_gone);

    std::string name_;
    bool ran_srun_ = false;
    bool has_reaped_ = false;
    bool has_daemon_step_ = false;

private:
    std::shared_ptr<ExitWatch> forked_self_;
    uint64_t ranks_expected_ = 1;
    bool launcher_ended_ = false;
};

// The step's task is the daemon of an mpirun that runs elsewhere.
class DaemonSource final : public LauncherSource {
public:
    explicit DaemonSource(const StepProfile& step);

    KillBy kill_by() const override { return KillBy::ranks_then_step; }

private:
    void note_end_of_launcher(const fact::DaemonExit& ending) override;
};

// A launcher of any kind among the processes of the step's script.
class ChildSource final : public LauncherSource {
public:
    ChildSource(const StepProfile& step, uint32_t number, const FoundLaunch& found);

    KillBy kill_by() const override { return KillBy::processes; }
    bool came_to_nothing(const View& whole) const override {
        return whole.groups.empty() && !has_daemon_step_ && !whole.facts.contains(fact::RanksUnseen{});
    }

    bool has_process(pid_t pid) const {
        return std::count(roster_.launchers.begin(), roster_.launchers.end(), pid) > 0;
    }
    bool awaits_daemon_step() const { return ran_srun_ && !has_daemon_step_; }
    void note_daemon_step();
    void note_end_of_tasks();
    // For a group whose root lives on.
    void finish_without_root();
    void withdraw();

    Callback on_launcher_ended;

private:
    void note_end_of_launcher(const fact::DaemonExit& ending) override;

    pid_t root_;
    const GroupRuntime* runtime_;
    bool root_is_shell_;
    std::shared_ptr<ExitWatch> exit_;
    std::optional<ReadWatch> exit_watch_;
};

}  // namespace pmix_watch
