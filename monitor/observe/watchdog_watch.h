// Follows the NCCL operations of one process group, through the thread with which PyTorch does that.
//
// A rank does not wait in an NCCL call: it queues the operation and runs on. Ten times a second, the watchdog
// checks each unfinished operation for its timeout, and destroys those that have finished.
#pragma once

#include "observe/thread_watch.h"

namespace pmix_watch {

class WatchdogWatch {
public:
    WatchdogWatch(pid_t tid, Turns& turns) : tid_(tid), ticket_(turns) {}

    void look(const Look& look, const Process& process, const worker::TorchProbes& probes);

    // These describe the last look.
    bool progressed() const { return progressed_; }
    std::optional<Millis> waiting_since() const { return since_; }
    const std::optional<fact::Unfinished>& operation() const { return operation_; }
    const std::string& doubt() const { return doubt_; }

private:
    pid_t tid_;
    Turns::Ticket ticket_;
    std::unique_ptr<Tripwire> ends_;
    std::unique_ptr<Sampler> checks_;
    bool progressed_ = false;
    std::optional<Millis> since_;
    Millis last_checked_{};
    std::optional<fact::Unfinished> operation_;
    std::string doubt_;
};

}  // namespace pmix_watch
