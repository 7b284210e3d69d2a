#pragma once

#include <memory>

#include "process/allowance.h"
#include "process/frame_reader.h"
#include "process/stack_reader.h"

namespace pmix_watch {

// What all launches of a step share, so that a script's hundred mpiruns cost one worker and not a hundred.
struct Commons {
    Commons(Kernel& node, const Identity& user, MakeWorker make)
        : kernel(node),
          make_worker(std::move(make)),
          worker(make_worker(worker::Job::stacks)),
          stacks(kernel, *worker, user),
          frames(stacks, make_worker(worker::Job::lines)) {}

    Kernel& kernel;
    const MakeWorker make_worker;
    const std::unique_ptr<Worker> worker;
    Instant worker_needed_at;
    StackReader stacks;
    FrameReader frames;
    Turns turns;
    size_t launches = 0;
};

}  // namespace pmix_watch
