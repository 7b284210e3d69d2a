#pragma once

#include "programs/monitor/launch.h"

namespace pmix_watch {

using Launches = std::map<uint32_t, Launch>;

// Keeps track of launchers among the step's processes, and hands their ranks to their launches.
// It looks often just after something has changed, and then ever more rarely.
class Scout {
public:
    Scout(Context& context, Launches& launches);

    void add_task(pid_t pid);
    void task_exited(pid_t pid, Exit exit);
    void take(const Address& from, const Hello& hello);
    // The step's tasks have all ended, and every launcher with them.
    void stop();

private:
    struct Sighting {
        uint32_t launch = 0;
        std::string name;
        Launcher launcher = Launcher::openmpi;
        std::shared_ptr<ExitWatch> exit;
        std::shared_ptr<ExitWatch> forked_self;
        std::optional<ReadWatch> exit_watch;
        uint64_t ranks_expected = 1;
        bool ran_srun = false;
        bool has_reaped = false;
        bool has_ended = false;
    };
    struct ScriptProcess {
        explicit ScriptProcess(pid_t pid) : exit(pid) {}
        ExitWatch exit;
        std::optional<ReadWatch> watch;
    };

    void hurry();
    void scan();
    void take(Discovery discovery);
    Sighting* sighting_of(const FoundLaunch& found);
    void update(Sighting& sighting, FoundLaunch& found);
    void weigh_unseen_ranks(const Sighting& sighting);
    void launcher_ended(pid_t root, Exit exit);
    void answer(const Address& from, const Hello& hello);
    void follow_script(const std::vector<pid_t>& processes);
    Launch* launch_of(const Sighting& sighting);
    bool awaits_ranks();

    Context& context_;
    Launches& launches_;
    std::shared_ptr<LaunchFinder> finder_;  // the observer's
    std::vector<pid_t> tasks_;
    std::map<pid_t, Sighting> sightings_;  // by the topmost launcher process
    std::map<pid_t, ScriptProcess> script_;
    std::vector<std::pair<Address, Hello>> hellos_;
    uint32_t last_launch_ = 0;
    Millis interval_{};
    Instant next_scan_ = Instant::max();
    bool scanning_ = false;
    bool stopped_ = false;
    Timer timer_{[this] { scan(); }};
};

}  // namespace pmix_watch
