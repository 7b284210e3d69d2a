#pragma once

#include "exchange/exchange_node.h"
#include "observe/observer.h"
#include "programs/monitor/context.h"

namespace pmix_watch {

// Ends the least that ends a launch. Every signal and request goes out with the job user's credentials.
class Killer {
public:
    Killer(Context& context, ExchangeNode& member, Lookout& lookout)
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
    ExchangeNode& member_;
    Lookout& lookout_;
    Lifeline lifeline_;
};

}  // namespace pmix_watch
