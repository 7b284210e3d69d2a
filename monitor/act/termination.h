// Ends a launch whose kill is due, and loses nothing on the way:
//
//   1. The user is told, and the early signal starts its grace.
//   2. Each try confirms the verdict, after any wait for slurmctld.
//   3. The ranks are stopped, so that no signal handler starts. If Slurm is ending the job, it is left to
//   that.
//   4. Their unflushed output is rescued.
//   5. They are killed. A job that is to end does so only then, since Slurm would start their handlers.
#pragma once

#include "act/action.h"
#include "act/job_ending.h"
#include "exchange/exchange_node.h"
#include "judge/confirmation.h"

namespace pmix_watch {

class Termination {
public:
    struct Parts {
        Scheduler& scheduler;
        ExchangeNode& exchange;
        Reports& reports;
        History& history;
        const Settings& settings;
        Action& kill;
        JobControl& job;
        JobEnding& job_ending;
    };
    // With the view that shows the launch to go on. Without one, Slurm is ending the job.
    using OnReprieve = std::function<void(const std::optional<View>&)>;

    Termination(const Parts& parts, OnReprieve on_reprieve)
        : the_(parts), on_reprieve_(std::move(on_reprieve)) {}

    // The history has the stall and its message.
    void begin(const View& step, const Ruling& ruling);
    // The launch has ended. `done` runs once what that means for the job is settled.
    void conclude(const View& whole, Callback done);
    void stop() { stage_ = Stage::over; }

private:
    enum class Stage : uint8_t { over, condemned, killing, ending_job };

    template <class Function>
    auto unless_over(Function then);
    template <class Order>
    void command(Order order, Millis patience, Callback done);
    bool lacks_plan() const { return ends_job_ && !the_.job_ending.has_plan(); }
    void announce();
    void attempt();
    void confirm(View step);
    void put_off(const std::string& reason);
    void withdraw(const View& step);
    void leave_to_slurm();
    void halt();
    void kill();
    void end_job();
    void note_strike();
    void retry(const Action::Outcome& outcome);

    Parts the_;
    OnReprieve on_reprieve_;
    Stage stage_ = Stage::over;
    std::optional<Confirmation> confirmation_;
    bool ends_job_ = false;
    bool is_announced_ = false;  // to the site
    bool told_of_delay_ = false;
    Instant condemned_at_, due_at_;
    Millis pause_{};
    Callback on_job_ended_;
    Timer next_try_{the_.scheduler, [this] { attempt(); }};
};

}  // namespace pmix_watch
