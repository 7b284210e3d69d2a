// Of two ranks, one may leave and the other fail. Whether that one lost its peer or failed in work of its
// own, only the failure of an operation tells. These wires never fire in a healthy job.
#pragma once

#include "process/local_rank.h"

namespace pmix_watch {

class FailureWires {
public:
    void arm(const WatchContext& context, const LocalRank& rank) {
        constexpr size_t most_threads = 8;
        auto& wires = wires_[rank.entry.pid];
        for (const Landmark& mark : rank.seen ? rank.seen->failure_marks : std::vector<Landmark>())
            if (wires.size() < most_threads && !wires.contains(mark.tid) &&
                context.kernel.is_debuggable_by(mark.pid, context.setup.user))
                wires[mark.tid] = context.kernel.arm_tripwire(mark.tid, mark.address);
    }
    bool have_fired(const LocalRank& rank) const {
        const auto wires = wires_.find(rank.entry.pid);
        return wires != wires_.end() && std::ranges::any_of(wires->second, [](const auto& wire) {
                   return wire.second && wire.second->fired();
               });
    }
    void keep_only(const LocalRanks& ranks) {
        std::erase_if(wires_, [&](const auto& one) { return !ranks.contains(one.first); });
    }

private:
    std::map<pid_t, std::map<pid_t, std::unique_ptr<Tripwire>>> wires_;  // by rank and thread
};

}  // namespace pmix_watch
