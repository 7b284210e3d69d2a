// Puts the ranks' seats together into communicators. Ranks are world ranks here unless said otherwise.
#pragma once

#include <unordered_map>

#include "model/trace.h"

namespace pmix_watch::trace {

template <class Visit>
void for_each_rank(const RangeSet& ranks, Visit visit) {
    for (const RangeSet::Range& range : ranks.ranges())
        for (uint64_t rank = range.first; rank <= range.last; ++rank) visit(static_cast<uint32_t>(rank));
}

// Members made different calls as one and the same collective.
struct Mismatch {
    uint64_t number = 0;
    std::map<Collective, RangeSet> sides;
};

class Communicator {
public:
    void add(const Seat& seat, const RangeSet& ranks);

    const RangeSet& members() const { return members_; }  // as far as they are known
    bool is_complete() const { return members_.size() == seats_.front().first->size; }
    std::string name() const;

    // Nothing if either rank's seat is unknown, or for any source.
    std::optional<uint32_t> peer_of(uint32_t rank, Peer peer) const;
    std::optional<uint32_t> rank_at(int64_t place) const;
    RangeSet yet_to_enter(uint64_t collective) const;
    std::optional<Mismatch> first_mismatch() const;

private:
    void index_places() const;

    std::vector<std::pair<const Seat*, const RangeSet*>> seats_;
    RangeSet members_;
    mutable std::unordered_map<uint32_t, int64_t> places_;
    mutable std::unordered_map<int64_t, uint32_t> ranks_;
};

// By id. They point into the trace.
using Communicators = std::map<uint64_t, Communicator>;
Communicators communicators_of(const Trace& trace);

// "MPI_Send to rank 1, tag 7, on MPI_COMM_WORLD"
std::string describe(const Operation& operation, uint32_t rank, const Communicators& communicators);

}  // namespace pmix_watch::trace
