#include "launchers/agent_source.h"

#include <algorithm>
#include <csignal>

#include "base/text.h"

namespace pmix_watch {

void AgentSource::take_workers(FoundAgent& found, uint32_t place, uint64_t agent_count) {
    if (has_ended()) return;
    const auto is_replacement = [&](const FoundRank& worker) {
        return workers_[found.pid].contains(number(worker.entry.rank));
    };
    if (std::ranges::any_of(found.new_workers, is_replacement)) drop_workers(found.pid);
    if (std::ranges::count(roster_.launchers, found.pid) == 0) roster_.launchers.push_back(found.pid);
    note(fact::Trains{});

    for (FoundRank& worker : found.new_workers) {
        const auto given = [&](std::string_view name) {
            return parse_number<uint32_t>(value_of(worker.variables, name));
        };
        const uint32_t own = number(worker.entry.rank);
        const uint32_t each = given("LOCAL_WORLD_SIZE").value_or(static_cast<uint32_t>(found.spawned));
        // With fewer agents in its world than in the launch, several workers are told the same RANK.
        const uint32_t in_world = given("GROUP_WORLD_SIZE").value_or(0);
        worker.entry.rank = Rank{in_world >= agent_count ? given("RANK").value_or(own) : place * each + own};
        roster_.rank_count = in_world == agent_count ? given("WORLD_SIZE").value_or(0) : agent_count * each;
        workers_[found.pid][own] = worker.entry.pid;
        add_rank(std::move(worker.entry), std::move(worker.exit));
    }
}

void AgentSource::drop_workers(pid_t agent) {
    for (const auto& [own, pid] : std::exchange(workers_[agent], {})) drop_rank(pid);
    std::erase(roster_.launchers, agent);
}

void AgentSource::note_end_of_agent(pid_t agent, const Exit& exit) {
    std::erase(roster_.launchers, agent);
    bool worker_failed = false;
    for (const auto& [own, pid] : workers_[agent]) {
        Exit& of_worker = settle_rank(pid).exit;
        // The agent has then started others, which came and went between two looks.
        if (of_worker.failed() && exit == Exit{Exit::Kind::code, 0}) of_worker = {};
        worker_failed |= of_worker.failed();
    }
    if (exit == Exit{Exit::Kind::code, 0}) note(fact::LauncherSucceeded{});
    if (!exit.failed() || worker_failed) return;
    roster_.launcher_failed = true;
    note(fact::LauncherExit{{"PyTorch's launcher", exit}});
}

ScriptAgentSource::ScriptAgentSource(const StepProfile& step, uint32_t number, const FoundAgent& found)
    : AgentSource(step, {Launcher::srun, found.command, Clock::now(), number, NodeSet(step.address.node),
                         found.settings_text}),
      agent_(found.pid),
      exit_(found.exit),
      exit_watch_(std::in_place, exit_->fd(), [this] { agent_ended(); }) {}

// Slurm kills whatever outlives the step's tasks.
void ScriptAgentSource::agent_ended() {
    if (has_ended()) return;
    note_end_of_agent(agent_, exit_->has_ended() ? exit_->exit() : Exit{Exit::Kind::signal, SIGKILL});
    end();
    exit_watch_.reset();
}

}  // namespace pmix_watch
