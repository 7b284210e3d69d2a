#pragma once

#include <functional>

#include "base/scheduler.h"
#include "wire/messages.h"

namespace pmix_watch {

// All that the exchange needs of the world. The monitor provides it, and so does the scale simulation.
// Callbacks run later, one at a time, and not at all once the host is gone.
class Host : public Scheduler {
public:
    // Delivered does not mean read.
    virtual void send(const Address& to, const Message& message,
                      std::function<void(bool delivered)> done) = 0;
    // This node's own view, within the patience of the question.
    virtual void look(const Ask& ask, std::function<void(View)> done) = 0;
    virtual void obey(const Command& command, std::function<void(bool obeyed)> done) = 0;

    // Asks slurmctld. Without an answer, the step is not over.
    virtual void check_step(const Address& of, std::function<void(bool over)> done) = 0;

    // The launch has ended, and exactly one of these follows.
    virtual void conclude(View whole) = 0;  // the record is this monitor's to write
    virtual void leave() = 0;               // another monitor has all that this one knew
};

}  // namespace pmix_watch
