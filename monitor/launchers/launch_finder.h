// Finds launchers and their ranks among the descendants of a step's tasks. It lives on the observer thread.
#pragma once

#include <list>
#include <set>

#include "launchers/member_finder.h"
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
    const GroupRuntime* runtime = nullptr;  // of a group, whose members the root has started or is one of
    pid_t task = 0;                         // that it descends from
    std::vector<pid_t> launchers;
    std::vector<FoundRank> new_ranks;
    Kin kin;                // of a group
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
    // Roots of groups that live on: without their ranks, or with processes that turn out to be no ranks of
    // theirs.
    std::vector<pid_t> finished, mistaken;
    std::vector<pid_t> script;  // the other processes; when one ends, the next command may start
};

class LaunchFinder {
public:
    // `script` is the value of origin_variable in a step that runs the job's script, and else empty.
    LaunchFinder(Identity user, std::string script);
    Discovery scan(const std::vector<pid_t>& tasks);
    void note_members(const std::vector<pid_t>& pids) {
        for (MemberFinder& finder : member_finders_)
            for (const pid_t pid : pids) finder.note_member(pid);
    }

private:
    // Each has its own ranks: a daemon can be a root at first, until its launcher is seen to be one.
    struct Root {
        Launcher launcher = Launcher::openmpi;
        MemberFinder* group = nullptr;
        std::set<pid_t> ranks;  // that were reported
        bool is_managed = false, may_be_first = true;
        std::pair<pid_t, std::shared_ptr<ExitWatch>> forked_self;
    };

    std::optional<Root> root_at(pid_t pid, const std::vector<pid_t>& children);
    bool explore_group(FoundLaunch& launch, const std::vector<pid_t>& children, Root& root) const;
    void note_lost_roots(const std::map<pid_t, Root>& before, Discovery& discovery) const;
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
    std::list<MemberFinder> member_finders_;
};

}  // namespace pmix_watch
