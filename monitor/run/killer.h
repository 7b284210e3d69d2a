#pragma once

#include "exchange/member.h"
#include "run/context.h"
#include "run/lookout.h"

namespace pmix_watch {

// Ends the least that ends a launch. Every signal and request goes out with the job user's credentials.
class Killer {
public:
    Killer(Context& context, Member& member, Lookout& lookout)
        : context_(context), member_(member), lookout_(lookout) {}

    // After the signal and the wait of signal=, if that is set.
    void end_launch();
    void signal_own_ranks(int signal);

private:
    void kill();
    void kill_launcher();
    void kill_under_distant_launcher();
    void kill_step(const Address& step);
    void signal_all_ranks(int signal);
    void send_signal(const std::vector<pid_t>& pids, int signal);

    Context& context_;
    Member& member_;
    Lookout& lookout_;
    Lifeline lifeline_;
};

}  // namespace pmix_watch
