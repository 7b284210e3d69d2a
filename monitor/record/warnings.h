// Keeps a step that stalls again and again from filling its output.
#pragma once

#include "record/message.h"

namespace pmix_watch {

class Warnings {
public:
    static constexpr unsigned most_for_a_launch = 10;

    // What is said of the warning in `record`: all of it, its first line if nothing is new, or nothing.
    Lines to_say(const Record& record);
    // When the last stall has passed. Nothing if it was not told of.
    Lines on_passing(const Record& record);

private:
    unsigned count_ = 0;
    bool was_told_ = false;
    std::string last_told_;  // what tells one stall from another
};

}  // namespace pmix_watch
