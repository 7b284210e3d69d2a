// Who waits for whom. A rank is *stuck* if nothing that any other rank may still do can end its wait.
// Whatever is unknown may do anything, so it frees all who wait for it.
#pragma once

#include "judge/communicators.h"
#include "model/view.h"

namespace pmix_watch::trace {

enum class Premise : uint8_t {
    step_stalled,  // ranks were examined from outside, which tells who is held and that no data moves
    step_runs,     // only the recordings tell, so a rank counts once it has been blocked for the timeout
};

// `rank` waits in `operation` for `target`.
struct Link {
    uint32_t rank = 0;
    const Activity* activity = nullptr;
    const Operation* operation = nullptr;  // null for MPI_Finalize
    uint32_t target = 0;
    bool certain = true;  // as opposed to one of several operations, which may have completed
};
using Path = std::vector<Link>;

class WaitGraph {
public:
    // Points into the view.
    WaitGraph(const View& step, Premise premise);

    const Communicators& communicators() const { return communicators_; }
    const RangeSet& stuck() const { return stuck_; }
    // Those that wait in a collective of this communicator with at least this number.
    RangeSet waiting_from(uint64_t communicator, uint64_t number) const;
    // The rank and all that wait in the same collective.
    RangeSet companions(const Link& link) const;

    // Among stuck ranks, from its lowest one. Empty if there is none.
    Path cycle() const;
    // Those of the candidates that some rank waits for, as surely as the evidence allows.
    RangeSet awaited_among(const RangeSet& candidates) const;
    // A longest of the shortest chains of waits that end at the rank.
    Path chain_to(uint32_t rank) const;
    // The tag of a message that the target of a receive has sent it instead, if one is known to be
    // unreceived.
    std::optional<uint32_t> stray_tag(const Link& link) const;

private:
    enum class Certainty : uint8_t { wildcard, one_of_several, sure };
    struct Edge {
        size_t to = 0;
        const Operation* operation = nullptr;
        Certainty certainty = Certainty::sure;
    };
    // A rank, or a hub that stands for all ranks in one collective, or for any source on one communicator.
    struct Node {
        std::optional<uint32_t> rank;
        const Activity* activity = nullptr;
        const Operations* last_calls = nullptr;
        bool held = false;
        bool free = true;
        bool needs_all = false;  // to be freed; otherwise any one of its edges does
        std::vector<Edge> edges;
    };
    using Step = std::pair<size_t, const Edge*>;

    size_t node_of(uint32_t rank);
    const Node* find(uint32_t rank) const;
    void add_ranks(const View& step);
    void add_waits(size_t node);
    std::optional<Edge> edge_for(uint32_t rank, const Operation& operation, const Communicator& communicator,
                                 bool& may_end);
    size_t hub_for(const Operation& operation, const Communicator& communicator);
    bool is_matched(uint32_t rank, const Operation& operation, const Communicator& communicator) const;
    void link_finalizing_senders();
    void spread_freedom();
    std::optional<size_t> node_on_cycle(Certainty least) const;
    Path path_of(const std::vector<Step>& steps) const;

    Premise premise_;
    Communicators communicators_;
    std::vector<Node> nodes_;
    std::unordered_map<uint32_t, size_t> ranks_;
    std::map<std::pair<uint64_t, uint64_t>, size_t> hubs_;  // by communicator and number; 0 for any source
    std::unordered_map<uint32_t, std::vector<std::pair<uint32_t, const Operation*>>> sends_to_;
    RangeSet stuck_;
};

}  // namespace pmix_watch::trace
