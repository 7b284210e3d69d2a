// Numbers the places at which samples fall, and finds their functions and lines while the ranks live.
#pragma once

#include "model/balance.h"
#include "process/local_rank.h"

namespace pmix_watch {

class Spots {
public:
    using Id = uint16_t;
    using Counts = std::map<Id, uint64_t>;

    // Nothing where it has no place, or there are too many.
    std::optional<Id> id_of(const Process& process, const std::string& call,
                            const std::vector<uint64_t>& trail);
    std::optional<Id> id_of(const balance::Site& site);

    // The most frequent of those that have no name yet.
    void find_names(FrameReader& frames, const LocalRanks& ranks);
    // Those in a call, or those at work.
    balance::Sites sites_of(const Counts& counts, bool in_calls, size_t most) const;

private:
    struct Spot {
        balance::Site site;
        uint64_t samples = 0;
        pid_t pid = 0;
        std::vector<uint64_t> trail;    // until it has a name
        std::vector<Frame> inlined_in;  // its time is theirs too
    };

    std::optional<Id> id_of(const balance::Site& key, Spot first);

    std::map<balance::Site, Id> ids_;
    std::vector<Spot> spots_;
};

}  // namespace pmix_watch
