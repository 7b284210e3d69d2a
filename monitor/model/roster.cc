#include "model/roster.h"

#include <algorithm>
#include <functional>

#include "base/text.h"

namespace pmix_watch {

bool Roster::has_failed() const {
    return launcher_failed || std::ranges::any_of(ranks, std::mem_fn(&RankEntry::has_failed));
}

std::vector<pid_t> Roster::with_live_ranks(std::vector<pid_t> pids) const {
    for (const RankEntry& entry : ranks)
        if (!entry.ending) pids.push_back(entry.pid);
    return pids;
}

View view_of_roster(const Roster& roster, const std::string& node, Instant now, Millis blind_for) {
    View view{.nodes = NodeSet(node), .rank_count = roster.rank_count, .facts = roster.facts};
    view.wireup.directories = roster.directories_after;
    for (const RankEntry& entry : roster.ranks) {
        view.placement[node].insert(number(entry.rank));
        if (entry.ending) {
            view.add(Condition{.state = RankState::gone, .exit = entry.ending->exit},
                     Members::of_rank(entry.rank, node, elapsed(entry.ending->at, now)));
        } else {
            view.add(Condition{.doubt = "reading /proc hangs"},
                     Members::of_rank(entry.rank, node, blind_for));
            view.clocks = {blind_for, Millis(0), Millis(0)};
        }
    }
    // Nothing else shows that the step is one to be judged.
    if (blind_for > Millis(0)) view.add(fact::UsedMpi{}, Members::of_node(node));
    return view;
}

}  // namespace pmix_watch
