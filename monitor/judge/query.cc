#include "judge/query.h"

#include <algorithm>

#include "runtime/mpi/calls.h"
#include "runtime/torch/calls.h"

namespace pmix_watch {

Members ranks_where(const View& view, const ConditionTest& test) {
    Members found;
    for (const auto& [condition, members] : view.groups)
        if (test(condition)) found.merge(members);
    return found;
}

bool any_rank(const View& view, const ConditionTest& test) {
    return std::any_of(view.groups.begin(), view.groups.end(),
                       [&](const auto& group) { return test(group.first); });
}

uint64_t ranks_accounted_for(const View& view) {
    uint64_t count = 0;
    for (const auto& [condition, members] : view.groups) count += members.count;
    return count;
}

bool trains(const View& view) {
    return has_fact<fact::Trains>(view) && !any_rank(view, [](const Condition& rank) {
               return !rank.call.empty() && !torch::is_call(rank.call);
           });
}

uint64_t members_elsewhere(const View& view) {
    uint64_t size = view.rank_count;
    for (const auto& [rendezvous, who] : facts_about<fact::Rendezvous>(view))
        size = std::max<uint64_t>(size, rendezvous.world_size);
    return size - view.rank_count;
}

bool is_joining(const Condition& rank) {
    return rank.call == torch::init_call;
}

bool failed_waiting(const Condition& rank) {
    return !is_live(rank) && !rank.call.empty() && !finalizes(rank.call);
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
