// Keeps a step that stalls again and again from filling its output, and never hides a hang for that.
#pragma once

#include <set>

#include "record/message.h"

namespace pmix_watch {

class Warnings {
public:
    static constexpr unsigned most_for_a_launch = 100;

    // The warning in `record`, or nothing if it is a repeat.
    Lines to_say(const Record& record, const Ruling& ruling);
    // Whether a stall that was not told of has outlasted the earlier ones by far.
    bool is_overdue(const Ruling& ruling) const;
    // When the last stall has passed. Nothing if it was not told of.
    Lines on_passing(const Record& record);

private:
    enum class Present : uint8_t { none, withheld, told };

    Present present_ = Present::none;
    unsigned count_ = 0;
    std::set<std::string> places_;  // that were told of
    Millis longest_{};              // of the stalls that passed
};

}  // namespace pmix_watch
