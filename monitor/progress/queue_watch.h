// Follows the queued operations of one group, through the thread with which its runtime does that.
//
// A rank does not wait in such a call: it queues the operation and runs on. That thread keeps checking each
// unfinished operation, and destroys those that have finished.
#pragma once

#include "progress/thread_watch.h"

namespace pmix_watch {

struct QueueSeen {
    bool progressed = false;
    std::optional<Millis> waiting_since;
    std::optional<fact::Unfinished> operation;
    std::string doubt;
};

class QueueWatch {
public:
    QueueWatch(pid_t tid, Turns& turns) : tid_(tid), ticket_(turns) {}

    QueueSeen look(const Look& look, const Process& process, const worker::GroupProbes& probes);

private:
    void stop_reading();

    pid_t tid_;
    Turns::Ticket ticket_;
    std::optional<HelperWires> wires_;
    std::unique_ptr<Tripwire> ends_, checked_;
    std::unique_ptr<Sampler> checks_;  // tells which operation it is, and alone needs a turn
    std::optional<Millis> since_;
    Millis last_checked_{};
    std::optional<fact::Unfinished> operation_;
};

}  // namespace pmix_watch
