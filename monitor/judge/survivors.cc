#include "judge/survivors.h"

#include <fmt/core.h>

#include "base/duration.h"
#include "judge/causes.h"
#include "judge/query.h"
#include "model/names.h"

namespace pmix_watch {

std::optional<Finding> failed_kill(const View& step, Millis since_kill, const std::string& error) {
    const Members survivors = ranks_where(step, is_live);
    if (survivors.count == 0) return std::nullopt;

    Finding finding{
        .code = std::string(name(Code::kill_failed)),
        .severity = Severity::warning,
        .who = Who::of(survivors),
        .summary = fmt::format(
            "{} on {} {} still there {} after the kill, which is tried again until it takes.",
            ranks_subject(survivors), nodes_text(survivors.nodes), agreeing(survivors, "is", "are"),
            format_duration(std::chrono::floor<std::chrono::seconds>(since_kill))),
        .advice = error.empty() ? "A process that waits for a file system or a device cannot die until that "
                                  "answers. Ask the admins to look at the node."
                                : "The last try failed: " + error + ". End the job with scancel."};
    if (!error.empty()) finding.evidence["error"] = error;
    return finding;
}

bool kill_took(const View& step) {
    const auto may_live = [](const Condition& rank) {
        return !rank.exit || rank.exit->kind == Exit::Kind::unknown;
    };
    return step.missing.empty() && !any_rank(step, may_live) &&
           any_rank(step, [](const Condition& rank) { return !exited_cleanly(rank); });
}

}  // namespace pmix_watch
