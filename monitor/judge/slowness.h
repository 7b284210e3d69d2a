// Tells from the samples who is slow. docs/dev/sampling.md has the statistics.
#pragma once

#include "model/view.h"

namespace pmix_watch {

struct Slowness {
    enum class Cause : uint8_t { unknown, more_work, sleep, competitor, own_ranks, steal };

    Members who;
    double waiting = 0, others_waiting = 0;  // shares of the time
    double longer = 0;                       // by how much of the others' time outside communication
    std::optional<Frame> place;              // where most of that goes
    Cause cause = Cause::unknown;
    double queued = 0, stolen = 0;

    bool is_the_nodes() const { return cause == Cause::competitor || cause == Cause::steal; }
};

struct Assessment {
    double lost = 0;  // the share of the step's time that goes to imbalance
    std::optional<Slowness> slow;
    std::string cannot_tell;  // why, if so
};

Assessment assess(const balance::Balance& samples);

}  // namespace pmix_watch
