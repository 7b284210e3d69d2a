#include "launchers/agent_finder.h"

#include <algorithm>

#include "base/text.h"
#include "runtime/torch/workers.h"

namespace pmix_watch {
namespace {

constexpr size_t most_workers = 1024;

}  // namespace

std::vector<FoundRank> AgentFinder::elastic_workers(pid_t agent, const std::vector<pid_t>& children) const {
    // A worker hands its variables down to whatever it starts.
    if (!proc_.environment(agent, user_, torch::run_variable).empty()) return {};
    std::vector<FoundRank> workers;
    for (const pid_t child : children) {
        Variables given = proc_.environment(child, user_, torch::worker_variables);
        const auto place = parse_number<uint16_t>(value_of(given, "LOCAL_RANK"));
        if (place && !value_of(given, torch::run_variable).empty())
            workers.push_back({{Rank{*place}, child}, nullptr, std::move(given)});
    }
    return workers;
}

bool AgentFinder::is_in_group(pid_t pid) const {
    return std::ranges::any_of(proc_.threads(pid), [&](pid_t tid) {
        return has_word(torch::group_threads,
                        proc_.thread_status(pid, tid).value_or(proc::ThreadStatus()).name);
    });
}

// Pools and DataLoaders spawn children too, but those join no group. The kernel lists children as they came.
std::vector<FoundRank> AgentFinder::spawned_workers(pid_t agent, const std::vector<pid_t>& children) const {
    std::vector<FoundRank> workers;
    for (const pid_t child : children)
        if (contains(proc_.command(child, user_), torch::spawn_marker))
            workers.push_back({{static_cast<Rank>(workers.size()), child}});
    const bool form_group = std::ranges::any_of(
        workers, [this](const FoundRank& worker) { return is_in_group(worker.entry.pid); });
    return form_group && !is_in_group(agent) ? workers : std::vector<FoundRank>();
}

std::optional<FoundAgent> AgentFinder::agent_at(pid_t pid, const std::vector<pid_t>& children) {
    const bool is_new = !workers_.contains(pid);
    if (is_new && (children.empty() || children.size() > most_workers ||
                   !base_name(proc_.link(pid, "exe")).starts_with("python")))
        return std::nullopt;
    FoundAgent agent{.pid = pid, .new_workers = elastic_workers(pid, children)};
    const std::set<pid_t> known = is_new ? std::set<pid_t>() : workers_[pid];
    // mp.spawn replaces no worker, and its numbers hold only while all are there.
    if (agent.new_workers.empty() &&
        std::ranges::none_of(children, [&](pid_t one) { return known.contains(one); })) {
        agent.new_workers = spawned_workers(pid, children);
        agent.spawned = agent.new_workers.size();
    }
    if (is_new && agent.new_workers.empty()) return std::nullopt;

    std::set<pid_t>& reported = workers_[pid];
    std::erase_if(reported, [&](pid_t worker) { return std::ranges::count(children, worker) == 0; });
    std::erase_if(agent.new_workers, [&](FoundRank& worker) {
        if (reported.size() >= most_workers || !reported.insert(worker.entry.pid).second) return true;
        worker.exit = std::make_shared<ExitWatch>(worker.entry.pid);
        return worker.exit->fd() < 0;
    });
    if (is_new) agent.exit = std::make_shared<ExitWatch>(pid);
    if (is_new) agent.command = proc_.command(pid, user_);
    return agent;
}

void AgentFinder::keep_only(const std::vector<FoundAgent>& agents) {
    std::erase_if(workers_, [&](const auto& known) {
        return std::ranges::count(agents, known.first, &FoundAgent::pid) == 0;
    });
}

}  // namespace pmix_watch
