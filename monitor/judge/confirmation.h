// Whether a verdict still holds when it is acted on.
#pragma once

#include "judge/rule.h"

namespace pmix_watch {

class Confirmation {
public:
    enum class Says : uint8_t {
        holds,
        wait,       // it may hold again later
        withdrawn,  // the launch has gone on
        leaving,    // every rank has exited at the early signal, or is stopped at its exit
    };

    // For the view on which the kill fell due.
    Confirmation(const View& step, const Ruling& ruling, Settings settings)
        : settings_(std::move(settings)), still_for_(step.clocks.since_progress), limit_(ruling.limit) {}

    // For each later view, `age` after that one. `is_due` says that the grace is over.
    Says of(const View& step, Millis age, bool is_due);
    const std::string& reason_to_wait() const { return reason_to_wait_; }

private:
    Settings settings_;
    Millis still_for_;
    Millis limit_;
    bool has_progressed_ = false;
    bool has_advanced_ = false;  // when it was due
    std::string reason_to_wait_;
};

}  // namespace pmix_watch
