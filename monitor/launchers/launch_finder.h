// Finds mpirun, its daemons and their ranks among the descendants of a step's tasks. It lives on the observer
// thread.
#pragma once

#include <set>

#include "model/roster.h"

namespace pmix_watch {

// Becomes readable when the process ends, which then need not be a child for its status to be known.
class ExitWatch {
public:
    explicit ExitWatch(pid_t pid);
    int fd() const { return pidfd_.get(); }
    bool has_ended() const;
    Exit exit() const;
    UniqueFd copy_of_descriptor(int fd) const;

private:
    pid_t pid_;
    UniqueFd pidfd_;
};

struct FoundRank {
    RankEntry entry;
    std::shared_ptr<ExitWatch> exit;
    Variables variables;
};

struct FoundLaunch {
    pid_t root = 0;  // the topmost launcher process
    Launcher launcher = Launcher::openmpi;
    std::vector<pid_t> launchers;
    std::vector<FoundRank> new_ranks;
    std::string srun;       // the command of one that it runs
    std::string unwatched;  // why some of its ranks cannot be found
    bool has_reaped = false;
    std::shared_ptr<ExitWatch> forked_self;  // at first sight of it

    // Only at first sight.
    std::shared_ptr<ExitWatch> exit;
    std::string command;
    worker::InspectProgram program;
};

struct Discovery {
    std::vector<FoundLaunch> launches;
    std::vector<pid_t> script;  // the other processes; when one ends, the next command may start
};

class LaunchFinder {
public:
    explicit LaunchFinder(uid_t user) : user_(user) {}
    Discovery scan(const std::vector<pid_t>& tasks);

private:
    void explore(pid_t root, FoundLaunch& launch, std::set<pid_t>& seen);
    std::optional<FoundRank> identify(pid_t pid, Launcher launcher) const;

    uid_t user_;
    std::set<pid_t> forked_selves_;  // by their parents
    std::set<pid_t> reported_;       // launchers and ranks
};

}  // namespace pmix_watch
