#pragma once

#include "launchers/launcher_source.h"
#include "launchers/srun_source.h"
#include "linux/threads.h"

namespace pmix_watch {

// Keeps track of launchers among the step's processes, and hands their ranks to their sources.
// It looks often just after something has changed, and then ever more rarely.
class LauncherTracker {
public:
    struct Listener {
        std::function<bool(const std::shared_ptr<RankSource>&)> found_launch;  // false refuses it
        std::function<bool()> tasks_are_ranks;                                 // for sure
    };
    using OnMatch = std::function<void(ChildSource*)>;

    // With `daemon`, every launcher that is found is that source's. With `ranks`, every group's is.
    LauncherTracker(const StepProfile& step, SerialThread& thread, Millis tick,
                    std::shared_ptr<DaemonSource> daemon, std::shared_ptr<SrunSource> ranks,
                    Listener listener);

    void add_task(pid_t pid);
    void task_exited(pid_t pid, Exit exit);
    // Looks afresh for the mpirun with this process, whose step of daemons has started.
    void match_daemon_step(pid_t launcher, OnMatch done);
    void hurry();
    // The step's tasks have all ended, and every launcher with them.
    void stop();

private:
    struct ScriptProcess {
        explicit ScriptProcess(pid_t pid) : exit(pid) {}
        ExitWatch exit;
        std::optional<ReadWatch> watch;
    };

    void note_members(const std::vector<pid_t>& pids);
    void scan();
    void take(Discovery discovery);
    void let_go_of(pid_t root, bool was_mistaken);
    LauncherSource* source_of(const FoundLaunch& found);
    ChildSource* match(pid_t launcher);
    void follow_script(const std::vector<pid_t>& processes);
    bool awaits_ranks() const;

    const StepProfile& step_;
    SerialThread& thread_;
    Millis slowest_pace_;
    std::shared_ptr<DaemonSource> daemon_;
    std::shared_ptr<SrunSource> ranks_;
    Listener listener_;
    std::shared_ptr<LaunchFinder> finder_;  // the thread's
    std::vector<pid_t> tasks_;
    std::set<pid_t> members_;                                 // that were noted
    std::map<pid_t, std::shared_ptr<ChildSource>> launches_;  // by the topmost launcher process
    std::map<pid_t, ScriptProcess> script_;
    std::vector<std::pair<pid_t, OnMatch>> unmatched_;
    uint32_t last_number_ = 0;

    Millis interval_{};
    Instant next_scan_ = Instant::max();
    bool scanning_ = false;
    bool stopped_ = false;
    Lifeline lifeline_;
    Timer timer_{loop(), [this] { scan(); }};
};

}  // namespace pmix_watch
