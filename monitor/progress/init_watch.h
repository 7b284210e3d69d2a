// Notices a program that does nothing but start children which claim its rank, and so die in MPI_Init. A pool
// of Python's multiprocessing replaces them for ever. They are too brief to sample, but each leaves a closed
// connection to the PMIx server.
#pragma once

#include "progress/thread_watch.h"

namespace pmix_watch {

class InitWatch {
public:
    struct Signs {
        pid_t latest_child = 0;
        uint64_t departed_clients = 0;  // a total, of the node's server
        proc::Nanos program_cpu{};      // since the last look
    };

    // The series ends if the program itself works, or if no child has been seen to try for a timeout.
    void look(const Look& look, const Signs& signs) {
        const bool is_new_child = signs.latest_child != 0 && signs.latest_child != latest_child_;
        if (departed_.growth(signs.departed_clients) > 0 && is_new_child) {
            if (tries_++ == 0) first_at_ = look.now;
            latest_child_ = signs.latest_child;
            latest_at_ = look.now;
        }
        const bool works =
            cpu_.exceeded(static_cast<double>(signs.program_cpu.count()), look.interval, look.pace.window);
        if (works || look.now - latest_at_ > 2 * look.pace.window) tries_ = 0;
    }

    std::optional<Millis> failing_for(Millis now) const {
        constexpr unsigned series = 3;
        return tries_ >= series ? std::optional(now - first_at_) : std::nullopt;
    }

private:
    Gauge cpu_{0.25 * 1e9};  // a quarter of a core, in nanoseconds
    Counter departed_;
    unsigned tries_ = 0;
    pid_t latest_child_ = 0;
    Millis first_at_{};
    Millis latest_at_{};
};

}  // namespace pmix_watch
