// The perf events by which a running thread is watched.
// They vanish with their descriptors, so a monitor that dies leaves nothing behind.
#pragma once

#include <sys/types.h>

#include <chrono>
#include <map>
#include <memory>
#include <optional>
#include <vector>

#include "base/unique_fd.h"
#include "linux/arch/arch.h"
#include "model/position.h"

namespace pmix_watch {

// A hardware breakpoint that fires once and then switches itself off.
class Tripwire {
public:
    static constexpr size_t per_thread = arch::breakpoints_per_thread;

    static std::unique_ptr<Tripwire> arm(pid_t tid, uint64_t address);
    virtual ~Tripwire() = default;

    virtual bool fired() const = 0;
    uint64_t address = 0;
};

// Takes a few snapshots of a thread, one per `period` of its CPU time, and then switches itself off.
class Sampler {
public:
    static constexpr int most_samples = 24;

    static std::unique_ptr<Sampler> start(pid_t tid, std::chrono::nanoseconds period, int samples);
    // The same each time that it comes to the address.
    static std::unique_ptr<Sampler> start_at(pid_t tid, uint64_t address, int samples);
    virtual ~Sampler() = default;

    virtual std::vector<Snapshot> take() = 0;  // those since the last call
};

// A hardware breakpoint at a function, which stops the whole process as SIGSTOP does.
class Trap {
public:
    static std::unique_ptr<Trap> set(pid_t tid, uint64_t address);
    virtual ~Trap() = default;

    virtual std::optional<uint64_t> first_argument() = 0;  // once it has sprung
};

}  // namespace pmix_watch
