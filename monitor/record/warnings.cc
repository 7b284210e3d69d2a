#include "record/warnings.h"

#include <fmt/core.h>

#include "model/names.h"

namespace pmix_watch {

Lines Warnings::to_say(const Record& record) {
    const bool is_same_stall = std::exchange(was_told_, was_told_ || count_ < most_for_a_launch);
    if (!was_told_ || record.message.empty()) return {};
    std::string marks = record.suspects.ranks + ' ' + std::string(name(record.stall.value_or(Stall()).kind));
    for (const Finding& finding : record.findings) marks += ' ' + finding.code;
    for (const Group& group : record.groups) marks += ' ' + group.condition.doubt;
    marks = std::string(trimmed(marks)) + record.missing_nodes;

    // A stall that comes nearer to its kill is news, and does not count twice.
    const bool is_repeat = std::exchange(last_told_, marks) == marks && !is_same_stall;
    Lines lines = is_repeat ? Lines{record.message.front()} : record.message;
    if (!is_same_stall && ++count_ == most_for_a_launch)
        lines.emplace_back(
            "This is the last warning for this step. Further stalls go into its record, and a kill is told.");
    return lines;
}

Lines Warnings::on_passing(const Record& record) {
    if (!std::exchange(was_told_, false) || record.past_stalls.empty()) return {};
    return {fmt::format(
        "step {} is no longer stalled, after {}", record.step_name(),
        format_duration(std::chrono::round<std::chrono::seconds>(record.past_stalls.back().duration)))};
}

}  // namespace pmix_watch
