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

std::vector<std::pair<Fact, Members>> facts_about(const View& view, Topic topic) {
    std::vector<std::pair<Fact, Members>> found;
    for (auto fact = view.facts.lower_bound({topic}); fact != view.facts.end() && fact->first.topic == topic;
         ++fact)
        found.emplace_back(*fact);
    return found;
}

Members witnesses(const View& view, Topic topic) {
    Members all;
    for (const auto& [fact, members] : facts_about(view, topic)) all.merge(members);
    return all;
}

Members witnesses(const View& view, Topic topic, std::string_view subject) {
    Members all;
    for (auto fact = view.facts.lower_bound({topic, std::string(subject)});
         fact != view.facts.end() && fact->first.topic == topic && fact->first.subject == subject; ++fact)
        all.merge(fact->second);
    return all;
}

bool uses_mpi(const View& view) {
    return has_fact(view, Topic::used_mpi) || any_rank(view, [](const Condition& rank) {
               return rank.stage != Stage::unconnected || !rank.call.empty();
           });
}

bool involves_mpi(const View& view) {
    return uses_mpi(view) || has_fact(view, Topic::mpi_library) || has_fact(view, Topic::pmix_library) ||
           has_fact(view, Topic::daemon_exit);
}

}  // namespace pmix_watch
