#pragma once

#include <functional>
#include <memory>
#include <string>

#include "act/action.h"
#include "base/scheduler.h"

namespace pmix_watch {

// Repeats a kill until it is stopped. That a try was accepted does not show that anything has died.
class Killing {
public:
    // Called after each try, once the ranks have had time to die, with the try's error if it had one.
    using Overdue = std::function<void(Millis since_first_try, const std::string& error)>;

    Killing(Scheduler& scheduler, Action& kill, Overdue overdue)
        : scheduler_(scheduler), kill_(kill), overdue_(std::move(overdue)) {}

    void start_in(Millis lead);
    void stop() { stopped_ = true; }

private:
    void attempt();

    Scheduler& scheduler_;
    Action& kill_;
    Overdue overdue_;
    Instant first_try_;
    Millis pause_{};
    bool stopped_ = false;
    Timer timer_{scheduler_, [this] { attempt(); }};
};

}  // namespace pmix_watch
