#include "judge/confirmation.h"

#include "judge/query.h"

namespace pmix_watch {

Confirmation::Says Confirmation::of(const View& step, Millis age, bool is_due) {
    const uint64_t live = ranks_where(step, is_live).count, leaving = witnesses<fact::Leaving>(step).count;
    if (leaving > 0 && leaving >= live && step.missing.empty()) return Says::leaving;
    // Progress during the grace may be that of a checkpoint, after which the ranks leave.
    has_progressed_ |= live > 0 && (any_rank(step, is_progressing) ||
                                    step.clocks.since_progress < std::max(still_for_ / 2, age));
    reason_to_wait_.clear();
    if (!is_due) return Says::wait;

    // Once new data has put the kill off, the limit must pass again.
    has_advanced_ |= advances(step, settings_);
    const auto doubts = doubts_about(step);
    if (has_advanced_ && step.clocks.since_advance < limit_ &&
        !(has_progressed_ && !has_fact<fact::TookSignal>(step)))
        reason_to_wait_ = describe_advance(step);
    else if (has_progressed_)
        return Says::withdrawn;
    else if (const std::string bar = what_bars_kills(step); !bar.empty())
        reason_to_wait_ = "It would be, but for " + bar;
    else if (!doubts.empty())
        reason_to_wait_ = "In doubt: " + doubts.front();
    else if (any_rank(step, [](const Condition& rank) { return rank.state == RankState::paused; }))
        reason_to_wait_ = "It is suspended, or under a debugger";
    return reason_to_wait_.empty() ? Says::holds : Says::wait;
}

}  // namespace pmix_watch
