#include "progress/landmark_wires.h"

namespace pmix_watch {

std::unique_ptr<Tripwire> LandmarkWires::wire_at(uint64_t address) const {
    const Landmark& latest = landmarks_.front();
    const auto status = context_.kernel.thread_status(latest.pid, latest.tid);
    const bool may_probe =
        status && !status->traced && context_.kernel.is_debuggable_by(latest.pid, context_.setup.user);
    return may_probe ? context_.kernel.arm_tripwire(latest.tid, address) : nullptr;
}

void LandmarkWires::arm(Landmark landmark) {
    constexpr size_t most_landmarks = 3;
    std::erase_if(landmarks_, [&](const Landmark& old) {
        return old.tid != landmark.tid || old.address == landmark.address;
    });
    landmarks_.insert(landmarks_.begin(), landmark);
    landmarks_.resize(std::min(landmarks_.size(), most_landmarks));
    wires_.clear();
    for (const Landmark& known : landmarks_)
        if (auto wire = wire_at(known.address)) wires_.push_back(std::move(wire));
}

// Each wire interrupts its thread three times: as it is armed, as it fires, and as it is removed. So only one
// that fired is renewed.
bool LandmarkWires::renew() {
    const auto fired = std::ranges::find_if(wires_, std::mem_fn(&Tripwire::fired));
    if (fired == wires_.end()) return false;
    // With the old one still there, the kernel adds the new one without disturbing the thread.
    auto wire = wire_at((*fired)->address);
    wires_.clear();
    if (wire) wires_.push_back(std::move(wire));
    return true;
}

}  // namespace pmix_watch
