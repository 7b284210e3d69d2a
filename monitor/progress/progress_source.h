#pragma once

#include "process/local_rank.h"

namespace pmix_watch {

// One way to tell whether a node's ranks get anywhere.
class ProgressSource {
public:
    virtual ~ProgressSource() = default;

    // Looks if that is due. Returns when it is next.
    virtual Instant look() = 0;
    // Before a survey. A progressing node's ranks get stacks only with `every_stack`.
    virtual void look_afresh(bool every_stack) = 0;
    // For how long it has seen no rank progress.
    virtual Millis still_for() const = 0;
    virtual Millis paused_for() const { return {}; }  // in real time
    // Adds what it knows of a rank, and holds the view's clocks to that.
    virtual void add_evidence(const LocalRank& rank, View& view) = 0;
    virtual void add_evidence_of_node(View& /*view*/) const {}
    // Frees the debug registers of a rank's threads, until the next look.
    virtual void drop_probes(const LocalRank& /*rank*/) {}
    // Whether it would miss what NodeRanks::forget_details() frees.
    virtual bool needs_details() const = 0;
};

}  // namespace pmix_watch
