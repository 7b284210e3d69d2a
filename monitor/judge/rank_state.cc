#include "judge/rank_state.h"

#include <algorithm>

namespace pmix_watch {
namespace {

std::optional<Reason> work_in(const RankSigns& seen) {
    if (seen.dumping_core) return Reason::dumping_core;
    if (seen.computes && seen.wait) return seen.wait->called_back ? Reason::callback : Reason::other_thread;
    if (seen.computes) return Reason::none;
    if (seen.in_file_system) return Reason::file_system;
    if (seen.awaits_device || seen.starves_in_call) return Reason::none;
    if (seen.does_io || seen.advances || (seen.data_moves && (seen.wait || seen.poll)))
        return seen.wait ? Reason::data_moves : Reason::none;
    return std::nullopt;
}

std::pair<RankState, Reason> state_of(const RankSigns& seen, std::optional<Reason> recent_work) {
    if (seen.stopped && !(work_in(seen) && seen.can_run)) return {RankState::idle, Reason::stopped};
    if (recent_work) return {RankState::busy, *recent_work};
    if (seen.unsettled && !seen.stopped) return {RankState::busy, Reason::none};
    if (seen.poll) return {RankState::polling, Reason::none};
    if (!seen.wait) return {RankState::idle, Reason::none};
    if (seen.wait->called_back) return {RankState::idle, Reason::callback};
    return {RankState::waiting, seen.may_be_woken || seen.has_sleeper ? Reason::open_ended : Reason::none};
}

}  // namespace

RankStanding next_standing(const RankStanding& before, const RankSigns& seen, Millis now, Millis linger) {
    RankStanding next = before;
    if (seen.traced) {
        next.state = RankState::paused;
        next.reason = Reason::traced;
        return next;
    }

    const auto work = work_in(seen);
    if (work) next.last_work = {now, *work};
    const bool lingers = next.last_work && now - next.last_work->first <= linger;
    std::tie(next.state, next.reason) =
        state_of(seen, lingers ? std::optional(next.last_work->second) : std::nullopt);

    if (next.state != before.state) next.since = now;
    if (next.state == RankState::polling && seen.poll) next.since = seen.poll->since;
    if (next.state == RankState::waiting && seen.wait) next.since = seen.wait->since;

    const bool may_work = work || (seen.unsettled && !seen.stopped);
    const bool may_go_on = may_work || seen.stopped || seen.may_be_woken;
    if (seen.poll) next.last_busy = std::max(next.last_busy, seen.poll->latest);
    if (may_work) next.last_busy = now;
    next.last_alive = may_go_on || !seen.wait ? now : std::max(next.last_alive, next.last_busy);
    if (seen.advances) next.last_advance = now;
    if (seen.has_sleeper) next.last_sleeper = now;
    if (may_go_on || seen.has_sleeper || (!seen.wait && !seen.poll)) next.last_unheld = now;
    return next;
}

}  // namespace pmix_watch
