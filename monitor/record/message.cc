#include "record/message.h"

#include <fmt/core.h>

#include "judge/query.h"
#include "model/names.h"
#include "record/describe.h"

namespace pmix_watch {
namespace {

constexpr size_t most_rows = 8;
constexpr size_t most_doubts = 4;
constexpr size_t longest_line = 1024;

std::string whole_seconds(Millis duration) {
    return format_duration(std::chrono::floor<std::chrono::seconds>(duration));
}

std::string setting_for(const Ruling& ruling, StallKind kind) {
    if (ruling.is_asleep || ruling.is_outside) return ruling.is_asleep ? "asleep" : "outside";
    return kind == StallKind::deadlock ? "timeout" : std::string(name(kind));
}

std::string headline(const Record& record, const Ruling& ruling, const Stall& stall,
                     const Settings& settings) {
    const std::string stalled = fmt::format("step {} has made no progress for {}", record.step_name(),
                                            whole_seconds(ruling.stalled_for));
    const std::string setting = setting_for(ruling, stall.kind);
    const std::string limit =
        fmt::format("{} ({}={})", stalled, setting,
                    format_duration(ruling.is_outside || ruling.is_asleep ? ruling.limit
                                                                          : limit_of(stall.kind, settings)));
    const std::string but_for = !settings.kills()  ? "action=" + std::string(action_name(settings.action))
                                : ruling.is_spared ? "nccl=warn"
                                                   : ruling.barred_by;
    if (ruling.due == Due::kill)
        return limit + (but_for.empty() ? ": cancelling it" : ": it would be killed now, but for " + but_for);
    if (!ruling.advance.empty()) return limit + ": it is not killed while it reads or writes new data";
    if (ruling.limit == forever)
        return fmt::format("{}: it will not be killed unless {}= is set to a duration", limit, setting);
    if (!ruling.doubts.empty()) return limit + ": it is not killed while in doubt";
    const std::string left = whole_seconds(ruling.limit - ruling.clock + Millis(999));
    if (!but_for.empty())
        return fmt::format("{}: it would be killed in {}, but for {}", limit, left, but_for);
    return fmt::format("{}: it will be killed in {} unless it goes on; {}= changes that", limit, left,
                       setting);
}

// How long this stall will last is not known, so the example is a few times the limit that it has.
Settings sparing(const Ruling& ruling, StallKind kind, Settings settings) {
    const Millis longer = std::min(4 * ruling.limit, longest_duration);
    if (ruling.is_asleep)
        settings.asleep = longer;
    else if (ruling.is_outside)
        settings.outside = longer;
    else if (kind == StallKind::deadlock)
        settings.timeout = std::min(ruling.limit, longest_duration);
    else
        (kind == StallKind::idle ? settings.idle : settings.busy) = longer;
    return settings;
}

bool could_be_traced(const Record& record, const Settings& settings) {
    const auto is_in_mpi = [](const Group& group) {
        return group.condition.call.family == Call::Family::mpi;
    };
    return !settings.trace && record.suspects.count == 0 && !record.findings.empty() &&
           is_any_of(record.findings.front(), {Code::deadlock, Code::collective_mismatch}) && record.stall &&
           record.stall->phase > Phase::wireup && std::ranges::any_of(record.groups, is_in_mpi);
}

void add_groups(Lines& lines, const std::vector<Group>& groups) {
    const size_t shown = std::min(groups.size(), most_rows);
    for (const std::string& row : group_table({groups.begin(), groups.begin() + static_cast<long>(shown)}))
        lines.push_back("  " + row);
    if (shown < groups.size())
        lines.push_back(fmt::format("  and {} more groups of ranks", groups.size() - shown));
}

void add_details(Lines& lines, const Record& record, const Whereabouts& where) {
    if (where.trouble.empty() && where.path.empty()) return;
    if (where.trouble.empty())
        lines.push_back("Details: pmix-watch show " + record.step_name());
    else if (where.path.empty())
        lines.push_back("The record could not be written: " + where.trouble);
    else
        lines.insert(lines.end(),
                     {fmt::format("The record is on {}'s own disk, since {}", where.node, where.trouble),
                      fmt::format("Details, on {}: pmix-watch show {}", where.node, record.step_name())});
}

Lines made_printable(Lines lines) {
    for (std::string& line : lines) line = printable(line, longest_line);
    return lines;
}

}  // namespace

Lines stall_message(const Record& record, const Ruling& ruling, const Settings& settings) {
    Lines lines{headline(record, ruling, ruling.stall.value_or(Stall()), settings)};
    add_groups(lines, record.groups);
    for (const Finding& finding : record.findings) {
        if (finding.severity != Severity::info) lines.push_back(finding.summary);
        // The table says it all where ranks are to blame; a fault around the program needs its remedy.
        if (finding.severity == Severity::error && record.suspects.count == 0)
            lines.push_back(finding.advice);
    }
    if (!ruling.advance.empty()) lines.push_back(ruling.advance + '.');
    if (could_be_traced(record, settings))
        lines.emplace_back("To learn who waits for whom, add `trace` to --pmix-watch in the next run.");
    if (!ruling.reason_to_wait.empty())
        lines.push_back(fmt::format("A kill takes {} timeouts here, since {}.", timeouts_for_the_unseen,
                                    ruling.reason_to_wait));
    for (size_t index = 0; index < std::min(ruling.doubts.size(), most_doubts); ++index)
        lines.push_back("In doubt, so no kill for now: " + ruling.doubts[index] + '.');
    if (ruling.stall && ruling.due == Due::warning && ruling.may_kill(settings) && ruling.limit != forever &&
        ruling.doubts.empty() && ruling.advance.empty())
        lines.push_back("If this is meant to take that long, give the next run more time, as with " +
                        option_for(sparing(ruling, ruling.stall->kind, settings)));
    return made_printable(std::move(lines));
}

Lines partial_deadlock_message(const Record& record) {
    Lines lines{fmt::format("step {} has deadlocked ranks: it is not killed while others make progress",
                            record.step_name())};
    for (const Finding& finding : record.findings)
        if (finding.severity != Severity::info) lines.push_back(finding.summary);
    return made_printable(std::move(lines));
}

Lines pause_message(const Record& record, Millis paused_for) {
    return {fmt::format(
        "step {} has been suspended, stopped or held by a debugger for {}: it is not killed while that lasts",
        record.step_name(), whole_seconds(paused_for))};
}

Lines failure_message(const Record& record) {
    Lines lines{fmt::format("step {} failed: {}", record.step_name(), record.findings.front().summary)};
    if (std::ranges::any_of(record.groups, failed_waiting, &Group::condition))
        add_groups(lines, record.groups);
    lines.push_back(record.findings.front().advice);
    for (size_t index = 1; index < record.findings.size(); ++index)
        if (record.findings[index].severity != Severity::info)
            lines.push_back(record.findings[index].summary);
    return made_printable(std::move(lines));
}

Lines failed_kill_message(const Record& record) {
    const Finding& failure = record.findings.back();
    return made_printable(
        {fmt::format("step {} has not ended: {}", record.step_name(), failure.summary), failure.advice});
}

std::string message_text(Lines lines, const Record& record, const Whereabouts& where,
                         const std::string& help_url) {
    add_details(lines, record, where);
    if (!help_url.empty()) lines.push_back("Help: " + help_url);
    std::string text = "\n";  // a progress bar leaves its line open
    for (const std::string& line : made_printable(std::move(lines))) text += "pmix-watch: " + line + '\n';
    return text;
}

}  // namespace pmix_watch
