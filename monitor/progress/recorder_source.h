// Follows the flight recorders of a node's ranks, through a worker of its own that lives as long as they do.
#pragma once

#include "progress/progress_source.h"

namespace pmix_watch {

class RecorderSource final : public ProgressSource {
public:
    RecorderSource(WatchContext& context, const LocalRanks& ranks, std::unique_ptr<Worker> worker)
        : context_(context), ranks_(ranks), worker_(std::move(worker)) {}

    Instant look() override;
    void look_afresh(bool every_stack) override;
    Millis still_for() const override { return forever; }  // what it sees counts in surveys only
    void add_evidence(const LocalRank& rank, View& view) override;
    bool needs_details() const override { return true; }

private:
    struct Checkpoint {
        Instant at;
        uint64_t calls = 0;
    };
    struct Followed {
        UniqueFd memory;  // outlives the rank
        pid_t pid = 0;
        unsigned image = 0;
        std::optional<unsigned> generation;  // of the worker that has it
        std::optional<trace::Absence> absence;
        worker::Pulse pulse;
        Instant read_at;
        Instant progressed_at;
        Instant moved_at;  // progress, or a poll, a nested call or a pause
        Checkpoint first, older, newer;
        unsigned samples = 0;
        Clock::duration sampled{}, waiting{};
    };

    void find_recording(const LocalRank& rank);
    void read_pulses();
    void take(const worker::Pulse& pulse, const LocalRank& rank, Followed& followed) const;
    void report_counts(const LocalRank& rank, const Followed& followed, trace::Trace& trace) const;
    void report_activity(const LocalRank& rank, const Followed& followed, trace::Trace& trace);

    WatchContext& context_;
    const LocalRanks& ranks_;
    std::unique_ptr<Worker> worker_;
    Instant surveyed_at_;
    std::map<pid_t, Followed> followed_;  // as LocalRanks
    Instant next_look_;
};

}  // namespace pmix_watch
