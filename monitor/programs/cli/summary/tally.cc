#include "programs/cli/summary/tally.h"

#include <algorithm>

#include "model/finding_codes.h"
#include "model/names.h"
#include "programs/cli/records/selection.h"

namespace pmix_watch::cli {
namespace {

// Any user can write a record, so a made-up code must not become a new metric label.
std::string cause_of(const Record& record) {
    if (record.findings.empty() || record.findings.front().severity == Severity::info) return "unknown";
    const std::string& code = record.findings.front().code;
    return has_word(finding_codes, code) ? code : "unknown";
}

double node_seconds(const Record& record, Millis time) {
    return static_cast<double>(record.node_count) *
           std::chrono::duration<double>(std::max(time, Millis(0))).count();
}

Millis time_past_limit(const Record& record, const Stall& stall) {
    const auto setting =
        record.settings.find(std::string(stall.kind == StallKind::deadlock ? "timeout" : name(stall.kind)));
    const auto limit = setting == record.settings.end() ? std::nullopt : parse_duration(setting->second);
    return stall.duration - limit.value_or(stall.duration);
}

}  // namespace

void Tally::add(const Record& record) {
    ++verdicts[record.verdict];
    passed_stalls += record.past_stall_count;
    if (record.verdict == Verdict::stalled || record.stall) {
        Stalls& stalls = stalls_by_cause[cause_of(record)];
        ++stalls.steps;
        if (record.action == ActionTaken::killed) ++stalls.killed;
    } else if (record.verdict == Verdict::failed) {
        ++failures_by_cause[cause_of(record)];
    }
    if (record.action == ActionTaken::killed)
        add_saving(record);
    else
        add_spared(record);
    if (!record.suspects.nodes.empty() && !record.suspects.truncated)
        suspect_nodes.add(NodeSet::parse(record.nodes).value_or(NodeSet()),
                          NodeSet::parse(record.suspects.nodes).value_or(NodeSet()), record.user);
}

void Tally::add_saving(const Record& record) {
    if (!record.time_limit_at) {
        ++kills_without_time_limit;
        return;
    }
    double& saving = saving_by_run_[{record.uid, record.id.job, record.restart_count}];
    saving = std::max(saving, node_seconds(record, *record.time_limit_at - last_seen(record)));
}

void Tally::add_spared(const Record& record) {
    const bool recovered = std::any_of(record.past_stalls.begin(), record.past_stalls.end(),
                                       [](const Stall& stall) { return stall.limit_reached; });
    if (!recovered && !(record.stall && record.stall->limit_reached)) return;
    ++spared.steps;
    if (recovered)
        ++spared.recovered;
    else
        spared.node_seconds += node_seconds(record, time_past_limit(record, *record.stall));
}

double Tally::saved_node_seconds() const {
    double total = 0;
    for (const auto& [run, saving] : saving_by_run_) total += saving;
    return total;
}

}  // namespace pmix_watch::cli
