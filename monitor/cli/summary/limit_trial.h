// What other limits would have done, by the records of steps that were not killed.
#pragma once

#include <set>

#include "record/record.h"

namespace pmix_watch::cli {

class LimitTrial {
public:
    // Takes a text such as "idle=2h,busy=12h", and fails on a bad one. With an empty one it proposes limits.
    explicit LimitTrial(const std::string& limits);

    void add(const Record& record);
    std::string report() const;

private:
    struct StalledStep {
        std::string id;
        uint64_t nodes = 0;
        Millis run_time{};
        StallLengths passed, unended;
    };

    StallLengths longest_passed() const;
    StallLengths lowest_harmless() const;
    std::string effect_of(StallLengths limits) const;
    std::string evidence() const;
    std::string left_out() const;
    std::string confidence() const;
    Millis trial_timeout() const;

    std::optional<StallLengths> asked_;  // a deadlock's is 0 if it was not given
    std::vector<StalledStep> stalled_;
    uint64_t steps_ = 0;  // that a limit could have killed
    uint64_t stalled_steps_ = 0, stalled_now_ = 0;
    uint64_t killed_ = 0, out_of_reach_ = 0;
    Millis longest_unseen_{};  // a stall is recorded only once it has lasted for its step's timeout
    double node_seconds_ = 0;
    std::set<uint32_t> users_;
    std::map<Millis, uint64_t> steps_by_timeout_;
};

}  // namespace pmix_watch::cli
