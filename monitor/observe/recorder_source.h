// Follows the flight recorders of a node's ranks, through a worker of its own that lives as long as they do.
#pragma once

#include "observe/local_rank.h"

namespace pmix_watch {

class TraceWatch {
public:
    explicit TraceWatch(const LaunchSetup& setup);

    // Looks if that is due. Returns when it is next.
    Instant glance(const LocalRanks& ranks);
    // Adds the trace to the view, and holds its clock to the progress that the recorders saw.
    void report(const LocalRanks& ranks, Millis watch_clock, View& view);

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
        Instant stirred_at;  // progress, or a poll, a nested call or a pause
        Checkpoint first, older, newer;
        unsigned samples = 0;
        Clock::duration sampled{}, waiting{};
    };

    void find_recording(const LocalRank& rank);
    void read_pulses(const LocalRanks& ranks);
    void take(const worker::Pulse& pulse, const LocalRank& rank, Followed& followed) const;
    void report_counts(const LocalRank& rank, const Followed& followed, trace::Trace& trace) const;
    void report_activity(const LocalRank& rank, const Followed& followed, trace::Trace& trace);

    const LaunchSetup& setup_;
    Pace pace_;
    WorkerProcess worker_;
    std::map<pid_t, Followed> followed_;  // as LocalRanks
    Instant next_look_;
};

}  // namespace pmix_watch
