#pragma once

#include "process/watch_context.h"

namespace pmix_watch {

// Tells MPI_Abort from a cancel, although Slurm kills the step alike for both. For an abort, mpi/pmix first
// makes a brief call to srun, of which only the kernel's notice of a destroyed socket remains.
class AbortWatch {
public:
    explicit AbortWatch(const WatchContext& context);

    // That notice can come after the kill, so this waits a moment for it.
    void note_failure_of_ranks();
    void report(View& view);

private:
    void take_calls(Millis patience);

    const WatchContext& context_;
    ClosedSockets calls_;
    bool was_aborted_ = false;
};

}  // namespace pmix_watch
