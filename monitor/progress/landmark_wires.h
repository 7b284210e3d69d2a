#pragma once

#include "progress/thread_watch.h"

namespace pmix_watch {

// Tripwires on the calls that one thread was last seen to make. While one keeps firing, the node progresses.
class LandmarkWires {
public:
    explicit LandmarkWires(WatchContext& context) : context_(context) {}

    void arm(Landmark landmark);
    // False if none has fired.
    bool renew();
    void clear() { wires_.clear(); }

    bool are_armed() const { return !wires_.empty(); }
    const std::vector<Landmark>& landmarks() const { return landmarks_; }  // the latest first

private:
    std::unique_ptr<Tripwire> wire_at(uint64_t address) const;

    WatchContext& context_;
    std::vector<Landmark> landmarks_;
    std::vector<std::unique_ptr<Tripwire>> wires_;
};

}  // namespace pmix_watch
