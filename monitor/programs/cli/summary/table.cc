#include <fmt/core.h>

#include <algorithm>

#include "model/names.h"
#include "programs/cli/base/lists.h"
#include "programs/cli/base/terminal.h"
#include "programs/cli/summary/tally.h"

namespace pmix_watch::cli {
namespace {

using std::to_string;

// The largest first, by the number in the second column.
std::string ranked_table(const TableRow& header, std::vector<TableRow> rows) {
    if (rows.empty()) return {};
    std::stable_sort(rows.begin(), rows.end(), [](const TableRow& left, const TableRow& right) {
        return parse_number<uint64_t>(left[1]) > parse_number<uint64_t>(right[1]);
    });
    rows.insert(rows.begin(), header);
    return '\n' + table(rows, "");
}

std::string node_hours(double node_seconds) {
    return fmt::format("{:.1f}", node_seconds / 3600);
}

std::string counts_text(const Tally& tally) {
    const auto verdict = [](const auto& of) {
        return TableRow{std::string(name(of.first)), to_string(of.second)};
    };
    const auto stall = [](const auto& of) {
        return TableRow{of.first, to_string(of.second.steps), to_string(of.second.killed)};
    };
    const auto failure = [](const auto& of) { return TableRow{of.first, to_string(of.second)}; };
    return ranked_table({"Verdict", "Steps"}, mapped(tally.verdicts, verdict)) +
           ranked_table({"Stalls by cause", "Steps", "Killed"}, mapped(tally.stalls_by_cause, stall)) +
           ranked_table({"Failures by cause", "Steps"}, mapped(tally.failures_by_cause, failure));
}

std::string effect_text(const Tally& tally) {
    std::vector<TableRow> rows = {
        {"Node-hours saved against time limits", node_hours(tally.saved_node_seconds())}};
    if (tally.kills_without_time_limit > 0)
        rows.push_back(
            {"  kills left out, for lack of a time limit", to_string(tally.kills_without_time_limit)});
    rows.push_back({"Stalls that ended by themselves", to_string(tally.passed_stalls)});
    if (tally.spared.steps > 0) {
        rows.push_back({"Steps that would have been killed", to_string(tally.spared.steps)});
        rows.push_back({"  of those, stalls that ended by themselves", to_string(tally.spared.recovered)});
        rows.push_back(
            {"  node-hours that the rest hung past their limit", node_hours(tally.spared.node_seconds)});
    }
    return '\n' + table(rows, "");
}

std::string nodes_text(const Tally& tally) {
    std::vector<TableRow> rows = {{"Unusual node", "Suspect in", "Of steps", "Expected", "Users"}};
    for (const SuspectNode& node : tally.suspect_nodes.unusual())
        rows.push_back({node.name, to_string(node.suspected), to_string(node.steps),
                        fmt::format("{:.1f}", node.expected), to_string(node.users)});
    return rows.size() == 1 ? "\nNo node is a suspect unusually often.\n" : '\n' + table(rows, "");
}

}  // namespace

std::string summary_table(const Tally& tally) {
    return tally.verdicts.empty() ? "" : counts_text(tally) + effect_text(tally) + nodes_text(tally);
}

}  // namespace pmix_watch::cli
