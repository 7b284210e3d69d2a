// Measures what keeps a node's ranks from their cores.
#pragma once

#include "process/local_rank.h"

namespace pmix_watch {

struct CoreTimes {
    struct OfRank {
        proc::Nanos real{}, queued{};
    };
    std::map<Rank, OfRank> ranks;
    // On the cores that the ranks may use.
    proc::Nanos real{}, busy{}, own{}, stolen_of_each{};

    void add(const CoreTimes& more);
};

class CoreMeter {
public:
    // What has been added since the last reading. `threads` are those that are sampled, by their ranks' pids.
    CoreTimes read(Kernel& kernel, const LocalRanks& ranks, const std::map<pid_t, pid_t>& threads);
    void forget() { *this = {}; }

private:
    struct Core {
        Counter busy, stolen;
    };

    std::optional<Instant> read_at_;
    std::map<unsigned, Core> cores_;
    std::map<pid_t, Counter> queued_, cpu_;
};

}  // namespace pmix_watch
