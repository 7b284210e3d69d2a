// Looks at the ranks' main threads at random moments, to learn who waits for whom. It stops no rank, and
// nothing that it learns reaches the rule.
#pragma once

#include <random>

#include "node/node_ranks.h"
#include "sampling/core_meter.h"
#include "sampling/spots.h"

namespace pmix_watch {

class RankSampler {
public:
    RankSampler(WatchContext& context, NodeRanks& ranks) : context_(context), ranks_(ranks) {}

    // Samples fast for that long, and counts those samples apart too.
    void open_window(Millis duration);
    // Takes what is due. Returns when to call again, or `forever`.
    Millis sample();
    bool needs_details() const { return has_targets_ && (is_in_window_ || context_.setup.settings.slow); }
    // `ranks_live` allows a last look at them.
    balance::Balance counts(balance::Span span, bool ranks_live);

private:
    struct OfRank {
        balance::Counts counts;
        Spots::Counts spots;
    };
    struct Tally {
        std::map<Rank, OfRank> ranks;
        uint64_t rounds = 0;
        CoreTimes cores;
    };
    // Of a running thread, which the kernel takes within microseconds of that thread's own time.
    struct Pending {
        std::unique_ptr<Sampler> sampler;
        std::optional<Frame> script;
        uint64_t weight = 1;  // it stands for each round in which the thread was queued
    };

    std::vector<LocalRank*> targets();
    void take_sample(LocalRank& rank, bool with_script);
    void collect();
    void count(const LocalRank& rank, const Position& position, const Pending& sample, bool is_asleep);
    void take_stock();

    WatchContext& context_;
    NodeRanks& ranks_;
    std::minstd_rand random_{std::random_device()()};
    std::map<pid_t, Pending> pending_;
    std::set<pid_t> interpreted_;
    Spots spots_;
    CoreMeter meter_;
    Tally all_, window_;
    Instant window_ends_, next_stock_;
    Millis stock_pause_{};
    uint64_t script_stride_ = 1;
    bool is_in_window_ = false;
    bool has_targets_ = false;
};

}  // namespace pmix_watch
