#pragma once

#include <algorithm>

#include "settings/settings.h"

namespace pmix_watch {

// How often to look, and over how long to average. It all scales with the shortest limit in force.
struct Pace {
    Millis tick;    // a stall is noticed within two of these: 7% of the limit at most
    Millis window;  // over which CPU use and I/O are averaged
    Millis linger;  // for how long a burst of work still shows as `busy`

    static constexpr Millis quick{25};  // while a thread's position is being pinned down

    static Pace of(const Settings& settings) {
        const Millis limit = settings.shortest_limit();
        // A short limit leaves little time for the surveys that follow.
        const Millis tick =
            std::clamp(limit / (limit < std::chrono::minutes(5) ? 40 : 30), Millis(200), Millis(20'000));
        return {tick, limit / 2, std::min(limit / 2, std::max(2 * tick, Millis(1000)))};
    }
};

// A leaky bucket: tells when something runs above a rate, and forgives bursts that the window averages away.
class Gauge {
public:
    explicit Gauge(double rate_per_second) : rate_(rate_per_second) {}

    bool exceeded(double amount, Millis interval, Millis window) {
        const double capacity = rate_ * static_cast<double>(window.count()) / 1000;
        level_ = std::max(0.0, level_ + amount - rate_ * static_cast<double>(interval.count()) / 1000);
        const bool overflows = level_ > capacity;
        level_ = std::min(level_, capacity);
        return overflows;
    }

private:
    double rate_;
    double level_ = 0;
};

// How much a total has grown since it was last read. One that shrank, as when a process leaves, has not.
class Counter {
public:
    uint64_t growth(uint64_t total) {
        const uint64_t grown = total - std::min(total, last_.value_or(total));
        last_ = total;
        return grown;
    }

private:
    std::optional<uint64_t> last_;
};

}  // namespace pmix_watch
