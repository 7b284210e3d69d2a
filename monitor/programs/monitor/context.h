#pragma once

#include "act/user_stderr.h"
#include "launchers/step_profile.h"
#include "linux/threads.h"
#include "transport/channel.h"

namespace pmix_watch {

// What the launches of one step share. It lives as long as the process.
struct Context {
    const StepProfile& step;
    Channel& channel;
    UserStderr& user_stderr;
    Callback review;      // a launch has changed
    SerialThread reader;  // of /proc and the ranks
    SerialThread writer;  // of records
    uint32_t launches_named = 0;
};

}  // namespace pmix_watch
