// Notices a program that does nothing but start children which claim its rank, and so die in MPI_Init. A pool
// of Python's multiprocessing replaces them for ever.
#pragma once

#include "observe/thread_watch.h"

namespace pmix_watch {

class InitWatch {
public:
    void note_child_in_init(pid_t child, Millis now) {
        if (children_ == 0) first_at_ = now;
        if (child != latest_child_) ++children_;
        latest_child_ = child;
        latest_at_ = now;
    }

    // The series ends if the program itself works, or if no child has been seen to try for a timeout.
    void conclude(proc::Nanos program_cpu, const Look& look) {
        const bool works =
            cpu_.exceeded(static_cast<double>(program_cpu.count()), look.interval, look.pace.window);
        if (works || look.now - latest_at_ > 2 * look.pace.window) children_ = 0;
    }

    std::optional<Millis> failing_for(Millis now) const {
        constexpr unsigned series = 3;
        return children_ >= series ? std::optional(now - first_at_) : std::nullopt;
    }

private:
    Gauge cpu_{0.25 * 1e9};  // a quarter of a core, in nanoseconds
    unsigned children_ = 0;
    pid_t latest_child_ = 0;
    Millis first_at_{};
    Millis latest_at_{};
};

}  // namespace pmix_watch
