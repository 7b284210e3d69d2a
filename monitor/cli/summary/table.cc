#include <fmt/core.h>

#include <algorithm>

#include "cli/base/lists.h"
#include "cli/base/terminal.h"
#include "cli/summary/tally.h"
#include "model/names.h"

namespace pmix_watch::cli {
namespace {

using std::to_string;

// The largest first, by the number in the second column.
Table ranked(const TableRow& header, Table rows) {
    if (rows.empty()) return {};
    std::stable_sort(rows.begin(), rows.end(), [](const TableRow& left, const TableRow& right) {
        return parse_number<uint64_t>(left[1]) > parse_number<uint64_t>(right[1]);
    });
    rows.insert(rows.begin(), header);
    return rows;
}

Table nodes_table(const SuspectNodes& nodes, const char* title, const char* counted) {
    Table rows = {{title, counted, "Of steps", "Expected", "Users"}};
    for (const SuspectNode& node : nodes.unusual())
        rows.push_back({node.name, to_string(node.suspected), to_string(node.steps),
                        fmt::format("{:.1f}", node.expected), to_string(node.users)});
    return rows.size() == 1 ? Table() : rows;
}

std::string paragraph(const Table& rows) {
    return rows.empty() ? "" : '\n' + table(rows, "");
}

}  // namespace

std::string node_hours(double node_seconds) {
    return fmt::format("{:.1f}", node_seconds / 3600);
}

Table stall_causes(const Tally& tally) {
    return ranked({"Stalls by cause", "Steps", "Killed"}, mapped(tally.stalls_by_cause, [](const auto& of) {
                      return TableRow{of.first, to_string(of.second.steps), to_string(of.second.killed)};
                  }));
}

Table failure_causes(const Tally& tally) {
    return ranked({"Failures by cause", "Steps"}, mapped(tally.failures_by_cause, [](const auto& of) {
                      return TableRow{of.first, to_string(of.second)};
                  }));
}

Table effects(const Tally& tally) {
    Table rows = {{"Node-hours saved against time limits", node_hours(tally.saved_node_seconds())}};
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
    return rows;
}

Table unusual_nodes(const Tally& tally) {
    return nodes_table(tally.suspect_nodes, "Unusual node", "Suspect in");
}

Table slow_nodes(const Tally& tally) {
    return nodes_table(tally.slow_nodes, "Slow node", "Slow in");
}

Table share_rows(const Tally& tally) {
    if (tally.by.empty()) return {};
    return ranked({"By " + tally.by, "Stalled", "Killed", "Failed", "Of steps", "Node-hours saved"},
                  mapped(tally.shares, [](const auto& of) {
                      const auto& [key, share] = of;
                      return TableRow{key.empty() ? "(unknown)" : printable(key, 64),
                                      to_string(share.stalled),
                                      to_string(share.killed),
                                      to_string(share.failed),
                                      to_string(share.steps),
                                      node_hours(share.saved_node_seconds)};
                  }));
}

std::string summary_table(const Tally& tally) {
    if (tally.verdicts.empty() || !tally.by.empty()) return paragraph(share_rows(tally));
    const Table verdicts = ranked({"Verdict", "Steps"}, mapped(tally.verdicts, [](const auto& of) {
                                      return TableRow{std::string(name(of.first)), to_string(of.second)};
                                  }));
    const Table nodes = unusual_nodes(tally);
    return paragraph(verdicts) + paragraph(stall_causes(tally)) + paragraph(failure_causes(tally)) +
           paragraph(effects(tally)) +
           (nodes.empty() ? "\nNo node is a suspect unusually often.\n" : paragraph(nodes)) +
           paragraph(slow_nodes(tally));
}

}  // namespace pmix_watch::cli
