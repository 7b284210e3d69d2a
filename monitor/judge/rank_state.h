// Which of the six states a rank is in, from what one look saw of it. docs/dev/rule.md defines them.
#pragma once

#include "base/duration.h"
#include "model/rank.h"

namespace pmix_watch {

// Times are on the node's watch clock, which stops while the launch is paused.
struct RankSigns {
    struct Wait {  // of a thread in a call that has not returned
        Millis since{};
        bool called_back = false;  // it runs the application's code there
    };
    struct Poll {  // of a thread that does nothing but poll
        Millis since{};
        Millis latest{};
    };
    std::optional<Wait> wait;
    std::optional<Poll> poll;

    bool computes = false;
    bool does_io = false;
    bool advances = false;  // it reads or writes new data
    bool awaits_device = false;
    bool starves_in_call = false;
    bool data_moves = false;  // which counts only while a thread waits or polls
    bool can_run = false;     // a thread that counts as work is runnable
    bool stopped = false;
    bool traced = false;
    bool dumping_core = false;
    bool in_file_system = false;
    bool unsettled = false;     // where some thread is, is not pinned down yet
    bool has_sleeper = false;   // another thread sleeps on a timer or a descriptor, and could call MPI
    bool may_be_woken = false;  // by something outside the launch
};

// A burst of work shows as `busy` for `linger` more.
RankStanding next_standing(const RankStanding& before, const RankSigns& seen, Millis now, Millis linger);

}  // namespace pmix_watch
