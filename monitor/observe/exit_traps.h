// Stops the ranks that exit at the early signal just before they do. Many handlers exit with 0, and Slurm
// would count a step that was ended for a stall as a success.
#pragma once

#include "process/local_rank.h"
#include "process/watch_context.h"

namespace pmix_watch {

class ExitTraps {
public:
    explicit ExitTraps(WatchContext& context) : context_(context) {}

    // Before `signal` goes to `program`. A rank that ignores it is left alone.
    void set(LocalRank& rank, pid_t program, int signal, const std::function<void()>& free_registers);
    // Returns the processes that may have been stopped.
    std::vector<pid_t> clear();
    void add_evidence(const LocalRank& rank, View& view);

private:
    struct Signalled {
        pid_t trapped = 0;
        std::vector<std::unique_ptr<Trap>> traps;
    };

    WatchContext& context_;
    std::map<pid_t, Signalled> ranks_;  // that take the signal
};

}  // namespace pmix_watch
