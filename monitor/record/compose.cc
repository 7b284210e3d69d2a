#include "record/compose.h"

#include <algorithm>

#include "judge/query.h"

namespace pmix_watch {
namespace {

// These keep a record small at any scale.
constexpr size_t most_stacks = 32;
constexpr size_t most_exits = 32;
constexpr size_t largest_placement = 16 * 1024;
constexpr size_t ranges_for_all_groups = 1024;

size_t ranges_each(size_t groups) {
    return std::clamp<size_t>(ranges_for_all_groups / std::max<size_t>(groups, 1), 8, 256);
}

std::vector<ExitGroup> exits_of(const View& step) {
    std::map<Exit, Members> by_exit;
    for (const auto& [condition, members] : step.groups)
        if (condition.exit) by_exit[*condition.exit].merge(members);
    std::vector<std::pair<Exit, Members>> earliest_first(by_exit.begin(), by_exit.end());
    std::stable_sort(earliest_first.begin(), earliest_first.end(), [](const auto& one, const auto& other) {
        return one.second.age() > other.second.age();
    });
    earliest_first.resize(std::min(earliest_first.size(), most_exits));

    std::vector<ExitGroup> exits;
    exits.reserve(earliest_first.size());
    for (const auto& [exit, members] : earliest_first)
        exits.push_back({Who::of(members, ranges_each(earliest_first.size())), exit});
    return exits;
}

}  // namespace

void describe_ranks_in(Record& record, View step, const Diagnosis& diagnosis) {
    step.keep_stacks_of(most_stacks);
    std::vector<std::pair<Condition, Members>> groups(step.groups.begin(), step.groups.end());
    const auto weight = [&](const auto& group) {
        return std::tuple(group.second.ranks.overlaps(diagnosis.suspects.ranks), is_live(group.first),
                          group.second.count);
    };
    std::stable_sort(groups.begin(), groups.end(),
                     [&](const auto& one, const auto& other) { return weight(one) > weight(other); });

    record.groups.clear();
    for (const auto& [condition, members] : groups)
        record.groups.push_back({Who::of(members, ranges_each(groups.size())), condition});
    record.stacks_cut = step.stacks_cut;
    record.suspects = Who::of(diagnosis.suspects);
    record.findings = diagnosis.findings;
    record.missing_nodes = step.missing.text();
}

void describe_launch_in(Record& record, const View& step) {
    NodeSet nodes = step.nodes;
    nodes.insert(step.missing);
    record.nodes = nodes.text();
    record.node_count = nodes.size();
    record.rank_count = std::max(step.rank_count, ranks_accounted_for(step));
    if (trains(step))
        record.runtime = words_of(step).name;
    else if (involves_mpi(step) && record.runtime.empty())
        record.runtime = "mpi";
    record.wireup = step.wireup;
    record.exits = exits_of(step);
    for (const auto& [version, members] : facts_about<fact::Version>(step))
        record.versions[version.of] = version.version;
    for (const auto& [library, members] : facts_about<fact::MpiLibrary>(step))
        record.versions.emplace("mpi", library.family);

    record.placement.clear();
    for (const auto& [node, ranks] : step.placement) record.placement[node] = ranks.text();
    // A part that was cut on its way here would make the rest misleading.
    uint64_t placed = 0;
    for (const auto& [node, ranks] : step.placement) placed += ranks.size();
    if (encode(record.placement).size() > largest_placement ||
        (step.nodes.size() > step.placement.size() + 1 && placed < ranks_accounted_for(step)))
        record.placement.clear();
}

std::map<std::string, std::string> settings_in_force(const Settings& settings) {
    std::map<std::string, std::string> texts = {{"timeout", format_duration(settings.timeout)},
                                                {"idle", format_duration(settings.idle_limit())},
                                                {"busy", format_duration(settings.busy_limit())},
                                                {"action", std::string(action_name(settings.action))},
                                                {"asked_by", settings.asked ? "user" : "site"}};
    if (settings.outside) texts["outside"] = format_duration(*settings.outside);
    if (settings.asleep != forever) texts["asleep"] = format_duration(settings.asleep);
    if (settings.action == OnStall::requeue) texts["requeues"] = std::to_string(settings.requeues);
    if (settings.kills_on_gpus) texts["nccl"] = "kill";
    if (settings.slow) texts["slow"] = "on";
    if (settings.trace) texts["trace"] = "on";
    if (settings.signal)
        texts["signal"] = signal_name(settings.signal->number) + '@' + format_duration(settings.signal->lead);
    return texts;
}

}  // namespace pmix_watch
