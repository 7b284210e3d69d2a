#include "record/job_plan.h"

#include <fmt/core.h>

#include "model/names.h"

namespace pmix_watch {
namespace {

bool is_about_nodes(const Finding& finding) {
    using enum Code;
    return is_any_of(finding, {connect_blocked, daemon_died, fd_limit, link_stalled, name_mismatch, no_space,
                               pmix_dir_owner, pmix_unreachable, rank_not_connected, uninterruptible});
}

}  // namespace

NodeSet nodes_to_avoid(const Record& record) {
    Who who = record.suspects;
    if (who.nodes.empty() && !record.findings.empty() && is_about_nodes(record.findings.front()))
        who = record.findings.front().who;
    return who.truncated ? NodeSet() : NodeSet::listed(who.nodes);
}

std::vector<std::string> describe_plan(const JobPlan& plan, const Record& record, const Settings& settings) {
    if (plan.action == JobAction::failed)
        return {"The job ends as failed" + (plan.why_not_requeued.empty()
                                                ? " (action=fail)."
                                                : ", since " + printable(plan.why_not_requeued, 512) + '.')};
    std::string text =
        fmt::format("The job is requeued ({} of {})", plan.own_requeues + 1, settings.requeues);
    if (!plan.excluded.empty()) text += ", and will not run on " + plan.excluded.text();
    const NodeSet kept = nodes_to_avoid(record).without(plan.excluded);
    std::vector lines{text + (kept.empty() ? "."
                                           : ". It may get " + kept.text() +
                                                 " again, since it may not be able to run elsewhere.")};
    for (const auto& [file, new_name] : plan.kept_output)
        if (lines.size() <= 2) lines.push_back("This run's output is kept as " + printable(new_name, 512));
    if (!plan.unreachable_output.empty())
        lines.push_back(
            printable(plan.unreachable_output, 512) +
            " cannot be reached from here, so the next run may empty it. --open-mode=append prevents that.");
    return lines;
}

std::string comment_on(const Record& record, JobAction action) {
    const bool was_killed = record.stall.has_value();
    const bool has_cause = !record.findings.empty() && record.findings.front().severity == Severity::error;
    const std::string cause = has_cause ? record.findings.front().code : "unknown";
    const std::string fate =
        was_killed ? fmt::format("killed after {} s ({}, {})", record.stall->duration.count() / 1000,
                                 name(record.stall->kind), cause)
                   : fmt::format("gave up waiting ({})", cause);
    return fmt::format("step {} {}{}", record.id.step, fate,
                       action == JobAction::none ? "" : ", job " + std::string(name(action)));
}

std::optional<std::string> appended_comment(const std::string& before, const std::string& line,
                                            uint32_t restarts) {
    const std::string mark = fmt::format("pmix-watch run {}: ", restarts + 1);
    const std::string_view content = trimmed(before);
    const bool holds_json = (content.starts_with('{') && content.ends_with('}')) ||
                            (content.starts_with('[') && content.ends_with(']'));
    if (holds_json || contains(before, mark)) return std::nullopt;
    return before + (before.empty() ? "" : "; ") + mark + line;
}

}  // namespace pmix_watch
