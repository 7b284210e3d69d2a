#pragma once

#include "act/user_stderr.h"
#include "exchange/exchange_node.h"

namespace pmix_watch {

// Gets a launch's messages to the user. Slurm closes a node's stderr with its last task, and only the lead
// learns why a launch failed. So each node keeps its own open for a moment after a failure, and tells the
// lead of it.
class Messenger {
public:
    enum class Duty : uint8_t {
        none,           // the monitor of the mpirun speaks for its daemons
        after_failure,  // of a rank that uses MPI
        until_the_end,  // of an mpirun, whose script may end at any moment
    };

    Messenger(UserStderr& user_stderr, Host& host, const ExchangeNode& exchange, Duty duty,
              Callback on_change, std::function<std::vector<pid_t>()> live_ranks)
        : stderr_(user_stderr),
          host_(host),
          exchange_(exchange),
          duty_(duty),
          on_change_(std::move(on_change)),
          live_ranks_(std::move(live_ranks)) {}

    // On this node's stderr if that is still open, or else on another's, or else through slurmctld, or
    // else on a rank's own.
    void say(const std::string& text, Callback done);
    UserStderr::Need need() const;
    // Keeps the launch's step from ending, here or on a node that still has a task.
    void await_job(bool needed);

    // Every message of the launch passes through these.
    void take(const Address& from, const Message& message);
    void add_speaker(Message& message) const;

    // The launch's course on this node, in order.
    void note_rank_failed() { rank_failed_ = true; }
    void note_kill_may_follow() { kill_announced_at_ = host_.now(); }
    void note_told_of_kill();
    void note_ranks_ended() { phase_ = Phase::ending; }
    void note_last_view(const View& own);
    void note_handed_over() { keep_open_for(needs_stderr() ? linger : Millis(0)); }
    void note_concluding(const View& whole);
    void note_concluded();

private:
    enum class Phase : uint8_t { running, ending, closing, concluding };
    // After a failure, stderr stays open this long past the last news, in case the lead has something to say.
    static constexpr Millis linger{400};

    bool needs_stderr() const;
    void await_job_here(bool needed);
    void note_trouble(const View& view);
    void keep_open_for(Millis time);
    void ask_speaker_to_stay(bool needed);

    UserStderr& stderr_;
    Host& host_;
    const ExchangeNode& exchange_;
    Duty duty_;
    Callback on_change_;
    std::function<std::vector<pid_t>()> live_ranks_;

    Phase phase_ = Phase::running;
    bool rank_failed_ = false;
    bool mpirun_has_left_ = false;
    bool troubled_ = false;  // ranks that use MPI have failed, here or below
    bool told_of_kill_ = false;
    std::optional<Address> awaits_job_;  // for this monitor
    Instant awaits_job_until_;
    Instant kill_announced_at_;
    Instant needed_until_;
    std::optional<Address> running_speaker_;
    std::optional<Address> ended_speaker_;  // the latest to end, so the last to close
    uint64_t last_serial_ = 0;
    std::function<void(bool)> on_said_;
    Lifeline lifeline_;
};

}  // namespace pmix_watch
