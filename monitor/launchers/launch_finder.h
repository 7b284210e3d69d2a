// Finds launchers and their ranks among the descendants of a step's tasks. It lives on the observer thread.
#pragma once

#include <set>

#include "linux/exit_watch.h"
#include "linux/proc.h"
#include "model/roster.h"
#include "model/verdict.h"
#include "runtime/table.h"

namespace pmix_watch {

struct FoundRank {
    RankEntry entry;
    std::shared_ptr<ExitWatch> exit;
    Variables variables;
};

struct FoundLaunch {
    pid_t root = 0;  // the topmost launcher process
    Launcher launcher = Launcher::openmpi;
    const GroupRuntime* runtime =
        nullptr;     // whose own launcher it is; its ranks are then numbered among its children
    pid_t task = 0;  // that it descends from
    std::vector<pid_t> launchers;
    std::vector<FoundRank> new_ranks;
    std::string srun;       // the command of one that it runs
    std::string unwatched;  // why some of its ranks cannot be found
    bool has_reaped = false;
    std::shared_ptr<ExitWatch> forked_self;

    // Only at first sight.
    std::shared_ptr<ExitWatch> exit;
    std::string command;
    std::optional<std::string> settings_text;
    ProgramPath program;
};

struct Discovery {
    std::vector<FoundLaunch> launches;
    std::vector<pid_t> script;  // the other processes; when one ends, the next command may start
};

class LaunchFinder {
public:
    // `script` is the value of origin_variable in a step that runs the job's script, and else empty.
    LaunchFinder(Identity user, std::string script) : user_(std::move(user)), script_(std::move(script)) {}
    Discovery scan(const std::vector<pid_t>& tasks);

private:
    // Each has its own ranks: a daemon can be a root at first, until its launcher is seen to be one.
    struct Root {
        Launcher launcher = Launcher::openmpi;
        const GroupRuntime* runtime = nullptr;
        std::set<pid_t> ranks;  // that were reported
        std::pair<pid_t, std::shared_ptr<ExitWatch>> forked_self;
    };

    std::optional<Root> root_at(pid_t pid, const std::vector<pid_t>& children) const;
    std::vector<FoundRank> members_among(const std::vector<pid_t>& children, pid_t parent,
                                         const GroupRuntime& runtime, bool may_be_spawned) const;
    void explore_group(FoundLaunch& launch, const std::vector<pid_t>& children, std::set<pid_t>& ranks) const;
    std::vector<pid_t> orphans();
    void follow_forked_self(const FoundLaunch& launch, Root& root) const;
    void explore(FoundLaunch& launch, std::set<pid_t>& ranks);
    std::optional<FoundRank> identify(pid_t pid, Launcher launcher, pid_t parent,
                                      std::optional<std::set<uint64_t>>& parents_sockets) const;
    std::optional<Launcher> launcher_by_children(pid_t pid, const std::vector<pid_t>& children) const;

    const proc::Reader proc_;
    Identity user_;
    std::string script_;
    std::map<pid_t, bool> orphans_;  // whether each is the script's
    std::map<pid_t, Root> roots_;
};

}  // namespace pmix_watch
