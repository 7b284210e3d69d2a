// Questions that the rule and the diagnoses put to a view.
#pragma once

#include <functional>
#include <vector>

#include "model/verdict.h"

namespace pmix_watch {

using ConditionTest = std::function<bool(const Condition&)>;

Members ranks_where(const View& view, const ConditionTest& test);
bool any_rank(const View& view, const ConditionTest& test);
uint64_t ranks_accounted_for(const View& view);

inline bool is_live(const Condition& condition) {
    return condition.state != RankState::gone;
}
inline bool exited_cleanly(const Condition& rank) {
    return rank.exit == Exit{Exit::Kind::code, 0};
}
inline bool is_held(const Condition& condition) {
    return condition.state == RankState::waiting || condition.state == RankState::polling;
}
inline bool is_progressing(const Condition& rank) {
    return rank.reason == Reason::progressing;
}
inline bool is_outside(const Condition& rank) {
    return is_live(rank) && !is_held(rank) && (rank.call.empty() || rank.reason == Reason::callback);
}
inline bool is_absent(const Condition& rank) {
    return is_outside(rank) && rank.stage != Stage::finalized && rank.doubt.empty();
}

template <class T>
std::vector<std::pair<T, Members>> facts_about(const View& view) {
    std::vector<std::pair<T, Members>> found;
    // Empty fields come first.
    for (auto fact = view.facts.lower_bound(T{}); fact != view.facts.end() && fact->first.template as<T>();
         ++fact)
        found.emplace_back(*fact->first.template as<T>(), fact->second);
    return found;
}

template <class T>
Members witnesses(const View& view) {
    Members all;
    for (const auto& [fact, members] : facts_about<T>(view)) all.merge(members);
    return all;
}

template <class T>
bool has_fact(const View& view) {
    return !witnesses<T>(view).empty();
}

// Whether it is a training job, and is not held up in MPI.
bool trains(const View& view);
// The words of its runtime; empty unless it trains.
fact::Trains words_of(const View& view);
// How many members of its group are not of this launch.
uint64_t members_elsewhere(const View& view);
inline bool is_joining(const Condition& rank) {
    return rank.call.joins_group();
}
// A trainer that failed in a call, after it had waited there.
bool failed_waiting(const Condition& rank);

bool all_sleep(const View& step);
Phase phase_of(const View& step);
// Whether all ranks that are left have finalized, or left their group.
bool has_finished(const View& step);
// Not every PMI server hangs up on a rank that finalizes.
bool may_have_finalized(const Members& ranks, const View& step);
bool uses_mpi(const View& view);
// Whether a failure is pmix-watch's business: the launch uses MPI, or was about to.
bool involves_mpi(const View& view);

}  // namespace pmix_watch
