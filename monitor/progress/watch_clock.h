#pragma once

#include <algorithm>

#include "base/duration.h"

namespace pmix_watch {

// The time that counts towards a stall. It stands still while the ranks are suspended, or all stopped.
class WatchClock {
public:
    WatchClock(Instant now, Millis tick) : last_look_(now), longest_gap_(2 * tick + Millis(1000)) {}

    Millis now() const { return now_; }
    Millis since(Millis then) const { return now_ - then + stopped_for_; }

    // Returns the interval. A gap may hide a suspension, so no more of it counts than a look could be late.
    Millis advance(Instant to) {
        const Millis gap = elapsed(last_look_, to), interval = std::min(gap, longest_gap_);
        last_look_ += gap;
        // Time with every rank stopped counts only while that lasts: it may turn out to have been a
        // suspension.
        if (all_stopped_) stopped_for_ += interval;
        if (!all_stopped_ && !suspended) now_ += interval;
        return interval;
    }

    void set_all_stopped(bool stopped) {
        all_stopped_ = stopped;
        if (!stopped) stopped_for_ = {};
    }

    bool suspended = false;

private:
    Instant last_look_;
    Millis longest_gap_;
    Millis now_{};
    Millis stopped_for_{};
    bool all_stopped_ = false;
};

}  // namespace pmix_watch
