#include "judge/query.h"

#include <algorithm>

namespace pmix_watch {

Members ranks_where(const View& view, const ConditionTest& test) {
    Members found;
    for (const auto& [condition, members] : view.groups)
        if (test(condition)) found.merge(members);
    return found;
}

bool any_rank(const View& view, const ConditionTest& test) {
    return std::ranges::any_of(view.groups, [&](const auto& group) { return test(group.first); });
}

uint64_t ranks_accounted_for(const View& view) {
    uint64_t count = 0;
    for (const auto& [condition, members] : view.groups) count += members.count;
    return count;
}

bool trains(const View& view) {
    return has_fact<fact::Trains>(view) && !any_rank(view, [](const Condition& rank) {
               return !rank.call.empty() && !rank.call.is_of_group();
           });
}

uint64_t members_elsewhere(const View& view) {
    uint64_t size = view.rank_count;
    for (const auto& [rendezvous, who] : facts_about<fact::Rendezvous>(view))
        size = std::max<uint64_t>(size, rendezvous.world_size);
    return size - view.rank_count;
}

fact::Trains words_of(const View& view) {
    const auto all = facts_about<fact::Trains>(view);
    return all.empty() ? fact::Trains() : all.front().first;
}

bool failed_waiting(const Condition& rank) {
    return !is_live(rank) && !rank.call.empty() && !rank.call.finalizes();
}

bool may_have_finalized(const Members& ranks, const View& step) {
    return has_fact<fact::MpiLibrary>(step) && has_fact<fact::NoTransport>(step) &&
           ranks.ranks.without(witnesses<fact::NoTransport>(step).ranks).empty();
}

bool all_sleep(const View& step) {
    return any_rank(step, is_live) && !any_rank(step, [](const Condition& rank) {
               return is_live(rank) && rank.state != RankState::idle;
           });
}

Phase phase_of(const View& step) {
    if (step.groups.empty() || has_fact<fact::SrunPending>(step) ||
        (has_fact<fact::DaemonExit>(step) && has_fact<fact::RanksUnseen>(step)))
        return Phase::launch;
    const auto any_live = [&](const ConditionTest& test) {
        return any_rank(step, [&](const Condition& rank) { return is_live(rank) && test(rank); });
    };
    if (any_live([](const Condition& rank) { return rank.call.initializes(); })) return Phase::wireup;
    // A plain PMI or PMIx client's init returns at once; its wire-up is the first fence.
    if (any_live([](const Condition& rank) { return rank.call.family == Call::Family::pmi; }) &&
        any_rank(step, [](const Condition& rank) { return rank.stage == Stage::unconnected; }))
        return Phase::wireup;
    if (any_live([](const Condition& rank) { return !rank.call.empty() && !rank.call.finalizes(); }))
        return Phase::run;
    if (!any_live([](const Condition& rank) { return rank.stage != Stage::finalized || !rank.call.empty(); }))
        return Phase::exit;
    const bool some_finished = any_rank(step, [](const Condition& rank) {
        return rank.call.finalizes() || (rank.exit ? !rank.exit->failed() : rank.stage == Stage::finalized);
    });
    if (!some_finished) return Phase::run;
    const bool all_outside = !any_live([](const Condition& rank) { return !rank.call.empty(); });
    return all_outside && may_have_finalized(ranks_where(step, is_live), step) ? Phase::exit
                                                                               : Phase::finalize;
}

bool has_finished(const View& step) {
    if (!any_rank(step, is_live)) return false;
    // Nothing shows that a trainer has left its group, whose threads may stay. That its peers ended well
    // does.
    const bool peers_are_done =
        trains(step) && any_rank(step, exited_cleanly) && !any_rank(step, [](const Condition& rank) {
            return is_live(rank) ? !rank.call.empty() : rank.exit && rank.exit->failed();
        });
    return peers_are_done || phase_of(step) == Phase::exit;
}

bool uses_mpi(const View& view) {
    return has_fact<fact::UsedMpi>(view) || any_rank(view, [](const Condition& rank) {
               return rank.stage != Stage::unconnected || !rank.call.empty();
           });
}

bool involves_mpi(const View& view) {
    return uses_mpi(view) || has_fact<fact::MpiLibrary>(view) || has_fact<fact::PmixLibrary>(view) ||
           has_fact<fact::DaemonExit>(view);
}

}  // namespace pmix_watch
