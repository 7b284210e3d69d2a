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
    return std::any_of(view.groups.begin(), view.groups.end(),
                       [&](const auto& group) { return test(group.first); });
}

uint64_t ranks_accounted_for(const View& view) {
    uint64_t count = 0;
    for (const auto& [condition, members] : view.groups) count += members.count;
    return count;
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
