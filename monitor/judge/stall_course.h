#pragma once

#include "judge/rule.h"

namespace pmix_watch {

// What follows from a ruling, given those that were reported before.
class StallCourse {
public:
    explicit StallCourse(Settings settings) : settings_(std::move(settings)) {}

    // Whether the user has yet to be told of this ruling.
    bool is_news(const Ruling& ruling) const { return told_by(ruling) > told_; }
    // Whether the stall that was reported is no longer the present one.
    bool has_passed(const View& step, const Ruling& ruling) const;

    ActionTaken report(const View& step, const Ruling& ruling);
    // For a step that goes on. True if some of its ranks are deadlocked, and the user has yet to be told.
    bool report_partial_deadlock(const View& step);
    void note_passing() { told_ = Told::nothing; }

private:
    // Each is told once for a stall.
    enum class Told : uint8_t { nothing, warning, doubt, barred, limit };
    static Told told_by(const Ruling& ruling);

    Settings settings_;
    Told told_ = Told::nothing;
    Millis stalled_for_{};
    uint64_t lost_in_stall_ = 0;
    bool told_of_partial_deadlock_ = false;
};

}  // namespace pmix_watch
