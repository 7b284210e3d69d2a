#include "cli/summary/tally.h"

#include <algorithm>

#include "cli/records/selection.h"
#include "model/names.h"

namespace pmix_watch::cli {
namespace {

// Any user can write a record, so a made-up code must not become a new metric label.
std::string cause_of(const Record& record) {
    if (record.findings.empty() || record.findings.front().severity == Severity::info) return "unknown";
    const std::string& code = record.findings.front().code;
    return named<Code>(code) ? code : "unknown";
}

std::string share_key(const Record& record, std::string_view by) {
    if (by == "user") return record.user;
    if (by != "command") return by == "account" ? record.account : record.partition;
    // Behind an interpreter or a launcher, the script says more.
    const auto parts = words(record.command);
    const auto script =
        std::ranges::find_if(parts, [](std::string_view word) { return word.ends_with(".py"); });
    return parts.empty() ? "" : std::string(base_name(script != parts.end() ? *script : parts.front()));
}

// For a job without a limit Slurm gives an end a year after its start, and the first release took that down.
bool has_time_limit(const Record& record) {
    return record.time_limit_at && *record.time_limit_at - record.started_at < std::chrono::days(300);
}

Millis time_past_limit(const Record& record, const Stall& stall) {
    const auto setting =
        record.settings.find(std::string(stall.kind == StallKind::deadlock ? "timeout" : name(stall.kind)));
    const auto limit = setting == record.settings.end() ? std::nullopt : parse_duration(setting->second);
    return stall.duration - limit.value_or(stall.duration);
}

}  // namespace

double node_seconds(uint64_t nodes, Millis time) {
    return static_cast<double>(nodes) * std::chrono::duration<double>(std::max(time, Millis(0))).count();
}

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
    const bool killed = record.action == ActionTaken::killed;
    const double saving = killed ? add_saving(record) : 0;
    if (!killed) add_spared(record);
    for (Share* share : {&days[std::chrono::floor<std::chrono::days>(last_seen(record))],
                         &shares[by.empty() ? "" : share_key(record, by)]}) {
        ++share->steps;
        share->stalled += record.stall || record.past_stall_count > 0 ? 1 : 0;
        share->killed += killed ? 1 : 0;
        share->failed += record.verdict == Verdict::failed ? 1 : 0;
        share->saved_node_seconds += saving;
    }
    for (const Finding& finding : record.findings)
        if (is_any_of(finding, {Code::slow_rank}))
            slow_nodes.add(NodeSet::listed(record.nodes), NodeSet::listed(finding.who.nodes), record.user);
    if (!record.suspects.nodes.empty() && !record.suspects.truncated)
        suspect_nodes.add(NodeSet::listed(record.nodes), NodeSet::listed(record.suspects.nodes), record.user);
}

double Tally::add_saving(const Record& record) {
    if (!has_time_limit(record)) {
        ++kills_without_time_limit;
        return 0;
    }
    double& saving = saving_by_run_[{record.uid, record.id.job, record.restart_count}];
    const double before = saving;
    saving = std::max(saving, node_seconds(record.node_count,
                                           record.time_limit_at.value_or(WallTime()) - last_seen(record)));
    return saving - before;
}

void Tally::add_spared(const Record& record) {
    const bool recovered =
        std::ranges::any_of(record.past_stalls, [](const Stall& stall) { return stall.limit_reached; });
    if (!recovered && !(record.stall && record.stall->limit_reached)) return;
    ++spared.steps;
    if (recovered)
        ++spared.recovered;
    else
        spared.node_seconds += cli::node_seconds(record.node_count, time_past_limit(record, *record.stall));
}

double Tally::saved_node_seconds() const {
    double total = 0;
    for (const auto& [run, saving] : saving_by_run_) total += saving;
    return total;
}

}  // namespace pmix_watch::cli
