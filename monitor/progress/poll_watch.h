// Tells whether a thread does nothing but poll.
#pragma once

#include "linux/node_kernel.h"
#include "process/pace.h"

namespace pmix_watch {

class PollWatch {
public:
    struct Turn {  // what the thread did since the last look
        Millis interval{};
        proc::Nanos cpu{};
        uint64_t voluntary_switches = 0;  // a total
        size_t samples = 0;
    };

    // A window's lock or flush is a poll while it keeps returning, and a wait once it does not.
    bool is_poll(const Position& position) const;
    void check_wire(Millis now);
    void note_sample(const Position& position, Millis now);
    void note_prompt_lock(const Position& call, Millis now);
    void conclude(const Turn& turn, Millis now, Millis window);

    // Samples miss a poll that is rare, and cannot show that a call returns. A tripwire does both.
    bool wants_wire() const { return poll_.in_mpi() && (locks_return_ || naps_); }
    void arm(Kernel& kernel, pid_t tid);
    void disarm() { wire_.reset(); }

    bool only_polls() const { return only_polls_; }
    // Locks that guard real work are how a program on shared windows communicates.
    bool works_under_locks() const;
    const Position& poll() const { return poll_; }
    Millis since() const { return since_; }
    Millis last_polled() const { return last_polled_; }

private:
    // These fade, so that the latest count most.
    double polls_ = 0;
    double other_work_ = 0;
    double seconds_ = 0;
    double cpu_seconds_ = 0;
    double wakings_ = 0;

    Counter switches_;
    bool naps_ = false;
    bool only_polls_ = false;
    bool locks_return_ = false;
    Position poll_;
    std::unique_ptr<Tripwire> wire_;
    Millis since_{};
    Millis last_polled_{};
};

}  // namespace pmix_watch
