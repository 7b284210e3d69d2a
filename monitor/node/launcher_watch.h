// Notices a launcher that is held up by something outside before it has started a rank.
#pragma once

#include "node/sleep_reader.h"

namespace pmix_watch {

class LauncherWatch {
public:
    LauncherWatch(WatchContext& context, SleepReader& sleeps) : context_(context), sleeps_(sleeps) {}

    void look(const Roster& roster, Millis now);
    void add_evidence(Millis now, View& view) const;

private:
    struct Blocked {
        Process process;
        fact::LauncherBlocked fact;
        proc::Nanos cpu{};
        Millis since{};
    };

    WatchContext& context_;
    SleepReader& sleeps_;
    std::map<pid_t, Blocked> blocked_;
};

}  // namespace pmix_watch
