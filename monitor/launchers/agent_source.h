// Ranks that are the workers of PyTorch's agents. An agent is no rank, and may start its workers anew.
#pragma once

#include "launchers/agent_finder.h"
#include "launchers/rank_source.h"

namespace pmix_watch {

class AgentSource : public RankSource {
protected:
    using RankSource::RankSource;

    // `place` is the agent's among the launch's `agent_count`.
    void take_workers(FoundAgent& found, uint32_t place, uint64_t agent_count);
    void drop_workers(pid_t agent);
    void note_end_of_agent(pid_t agent, const Exit& exit);

private:
    std::map<pid_t, std::map<uint32_t, pid_t>> workers_;  // by agent, and by number among its own
};

// An agent among the processes of the step's script.
class ScriptAgentSource final : public AgentSource {
public:
    ScriptAgentSource(const StepProfile& step, uint32_t number, const FoundAgent& found);

    KillBy kill_by() const override { return KillBy::processes; }
    void update(FoundAgent& found) { take_workers(found, 0, 1); }
    void agent_ended();

private:
    pid_t agent_;
    std::shared_ptr<ExitWatch> exit_;
    std::optional<ReadWatch> exit_watch_;
};

}  // namespace pmix_watch
