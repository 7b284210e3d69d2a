// The two perf events by which a running thread is watched without being stopped.
// Both vanish with their descriptors, so a monitor that dies leaves nothing behind.
#pragma once

#include <sys/types.h>

#include <chrono>
#include <map>
#include <memory>
#include <vector>

#include "pmix_watch/unique_fd.h"
#include "worker/protocol.h"

namespace pmix_watch {

// A hardware breakpoint that fires once and then switches itself off. A thread has room for four.
class Tripwire {
public:
    static constexpr size_t per_thread = 4;

    static std::optional<Tripwire> arm(pid_t tid, uint64_t address);
    bool fired() const;
    uint64_t address() const { return address_; }

private:
    Tripwire(UniqueFd event, uint64_t address) : event_(std::move(event)), address_(address) {}

    UniqueFd event_;
    uint64_t address_;
};

// Takes a few snapshots of a thread, one per `period` of its CPU time, and then switches itself off.
class Sampler {
public:
    static constexpr int most_samples = 24;

    static std::optional<Sampler> start(pid_t tid, std::chrono::nanoseconds period, int samples);
    std::vector<worker::Snapshot> take();  // those since the last call

private:
    using Ring = std::unique_ptr<char, void (*)(char*)>;
    Sampler(UniqueFd event, Ring ring) : event_(std::move(event)), ring_(std::move(ring)) {}

    UniqueFd event_;
    Ring ring_;
    uint64_t taken_ = 0;
};

// Tries each kernel facility on the calling thread. Returns those that fail, with the error.
std::map<std::string, std::string> missing_facilities();

}  // namespace pmix_watch
