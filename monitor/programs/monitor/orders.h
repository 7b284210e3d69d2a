#pragma once

#include "launchers/rank_source.h"
#include "observe/observer.h"
#include "wire/messages.h"

namespace pmix_watch {

// Does to a launch's processes on this node what its lead commands. Every signal goes out as the job's user.
class Orders {
public:
    using Done = std::function<void(bool obeyed)>;

    Orders(Identity user, RankSource& source, Observer& observer)
        : user_(std::move(user)), source_(source), observer_(observer) {}

    void obey(const SignalRanks& order, const Done& done);
    void obey(const Halt& order, const Done& done);
    void obey(const Rescue& order, const Done& done);
    void obey(const Strike& order, const Done& done);
    void obey(const Release& order, const Done& done);
    void obey(const EndIfRanksEnded& order, const Done& done);
    void obey(const SampleRanks& order, const Done& done);

private:
    using Pids = std::vector<pid_t>;

    void send(const worker::SendSignal& request, const Done& done);
    void stop(const Pids& pids, const Pids& if_stopped, const Done& done);

    Identity user_;
    RankSource& source_;
    Observer& observer_;
    Pids halted_, stopped_;
    bool has_rescued_ = false;
    bool has_yielded_ = false;
    // Nothing stays stopped if the lead is lost.
    Timer release_{loop(), [this] { obey(Release{}, [](bool) {}); }};
    Lifeline lifeline_;
};

}  // namespace pmix_watch
