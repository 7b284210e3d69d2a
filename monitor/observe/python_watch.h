// Replaces the interpreter's frames in the stack of a Python rank with the script's, if py-spy can read them.
#pragma once

#include "observe/local_rank.h"

namespace pmix_watch {

class PythonWatch {
public:
    explicit PythonWatch(WatchContext& context) : context_(context) {}

    // Each rank takes a run of py-spy, so one call reads only as many as it has time for, suspects first.
    void read_some(const LocalRanks& ranks);
    void refine(const LocalRank& rank, Condition& condition) const;

private:
    struct Known {
        pid_t thread = 0;
        Millis state_since{};
        Instant read_at;
        worker::PythonStack stack;
    };

    const Known* known_of(const LocalRank& rank) const;
    bool needs_reading(const LocalRank& rank) const;
    void read(const LocalRank& rank);

    WatchContext& context_;
    std::map<pid_t, Known> known_;  // as LocalRanks
};

}  // namespace pmix_watch
