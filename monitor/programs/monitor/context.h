#pragma once

#include "act/user_stderr.h"
#include "linux/threads.h"
#include "transport/channel.h"

namespace pmix_watch {

// What the launches of one step share. It lives as long as the process.
struct Context {
    const StepProfile& step;
    Channel& channel;
    Voice& voice;
    SerialThread observer;  // reads /proc and the ranks
    SerialThread scribe;    // writes records
    Callback review;        // a launch is done, or its need for the user's stderr has changed
    uint32_t launches_named = 0;

    const Settings& settings() const { return step.started.settings; }
};

}  // namespace pmix_watch
