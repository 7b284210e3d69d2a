#include "judge/stall_course.h"

#include "judge/query.h"
#include "judge/traced.h"

namespace pmix_watch {
namespace {

uint64_t ranks_lost(const View& step) {
    return ranks_where(step, [](const Condition& rank) { return rank.exit && !exited_cleanly(rank); }).count;
}

}  // namespace

StallCourse::Told StallCourse::told_by(const Ruling& ruling) {
    if (!ruling.stall || ruling.due == Due::nothing) return Told::nothing;
    if (ruling.due == Due::kill) return ruling.barred_by.empty() ? Told::limit : Told::barred;
    return ruling.clock >= ruling.limit ? Told::doubt : Told::warning;
}

bool StallCourse::has_passed(const View& step, const Ruling& ruling) const {
    // The ranks that wait may be on a node that did not answer.
    if (told_ == Told::nothing || ruling.paused || !ruling.doubts.empty()) return false;
    // Being cancelled ends a stall too, and only the launch's end tells that from a recovery.
    const bool is_dying = !any_rank(step, is_live) || ranks_lost(step) > lost_in_stall_;
    if (is_dying && !any_rank(step, is_progressing)) return false;
    // A rank whose helper works for a moment is busy, but has not left its call.
    const auto works_beside_call = [](const Condition& rank) {
        return rank.state == RankState::busy && !rank.call.empty() && !rank.call.finalizes();
    };
    if (!ruling.stall && step.clocks.since_progress >= stalled_for_ && any_rank(step, works_beside_call))
        return false;
    // A rank that comes back into sight takes a moment to be found in its call, and that is no progress.
    if (step.clocks.since_unseen <= step.clocks.since_progress && step.clocks.since_unseen != forever)
        return !ruling.stall && step.clocks.since_unseen >= tolerance(settings_.shortest_limit());
    return !ruling.stall || ruling.stalled_for < std::min(stalled_for_, settings_.shortest_limit()) / 2;
}

ActionTaken StallCourse::report(const View& step, const Ruling& ruling) {
    told_ = told_by(ruling);
    stalled_for_ = ruling.stalled_for;
    lost_in_stall_ = ranks_lost(step);
    return ruling.due == Due::kill && ruling.may_kill(settings_) ? ActionTaken::killed : ActionTaken::warned;
}

bool StallCourse::report_partial_deadlock(const View& step) {
    // A step that has all but stopped is about to be reported as a whole.
    const bool goes_on = told_ == Told::nothing && step.clocks.since_progress < settings_.timeout / 2;
    if (told_of_partial_deadlock_ || !goes_on || !partial_deadlock(step)) return false;
    return told_of_partial_deadlock_ = true;
}

}  // namespace pmix_watch
