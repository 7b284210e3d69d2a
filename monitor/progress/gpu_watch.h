// Proves that a thread stays in one call of its GPU's library, as ThreadWatch does for a call that
// communicates. A loop of short kernels spends its time there too, but keeps returning.
#pragma once

#include "linux/node_kernel.h"

namespace pmix_watch {

class GpuWatch {
public:
    // `position` is the thread's latest, and is fresh if it was read, or has not moved, since the last look.
    void note(const Position& position, bool is_fresh, Millis now) {
        if ((wire_ && wire_->fired()) || (is_fresh && !since_ && position.gpu_return != address_)) *this = {};
        if (wire_ && is_fresh && !since_) since_ = now;
        if (!wire_) address_ = position.gpu_return;
    }
    bool wants_wire() const { return address_ != 0; }
    void arm(Kernel& kernel, pid_t tid) {
        if (wants_wire() && !wire_) wire_ = kernel.arm_tripwire(tid, address_);
    }
    std::optional<Millis> waits_since() const { return since_; }

private:
    uint64_t address_ = 0;
    std::unique_ptr<Tripwire> wire_;
    std::optional<Millis> since_;
};

}  // namespace pmix_watch
