// Finds PyTorch's agents: torchrun, and a script in mp.spawn. Their children are the ranks.
#pragma once

#include <set>

#include "launchers/found_rank.h"

namespace pmix_watch {

struct FoundAgent {
    pid_t pid = 0;
    pid_t task = 0;                      // that it descends from
    std::vector<FoundRank> new_workers;  // numbered from 0 among this agent's
    size_t spawned = 0;                  // how many mp.spawn has started; 0 under torchrun

    // Only at first sight.
    std::shared_ptr<ExitWatch> exit;
    std::string command;
    std::optional<std::string> settings_text;
};

class AgentFinder {
public:
    AgentFinder(const proc::Reader& proc, const Identity& user) : proc_(proc), user_(user) {}

    std::optional<FoundAgent> agent_at(pid_t pid, const std::vector<pid_t>& children);
    void keep_only(const std::vector<FoundAgent>& agents);

private:
    std::vector<FoundRank> elastic_workers(pid_t agent, const std::vector<pid_t>& children) const;
    std::vector<FoundRank> spawned_workers(pid_t agent, const std::vector<pid_t>& children) const;
    bool is_in_group(pid_t pid) const;

    const proc::Reader& proc_;
    const Identity& user_;
    std::map<pid_t, std::set<pid_t>> workers_;  // that live and were reported, by agent
};

}  // namespace pmix_watch
