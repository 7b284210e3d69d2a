#pragma once

#include "act/action.h"
#include "act/job_then_kill.h"
#include "act/killing.h"
#include "exchange/exchange_node.h"
#include "record/history.h"
#include "record/message.h"
#include "record/warnings.h"
#include "slurm/api.h"

namespace pmix_watch {

// All that the controller needs of the world, apart from time and the other monitors.
// Callbacks run later, and not at all once the controller is gone.
class Reporter {
public:
    virtual ~Reporter() = default;

    virtual RecordId record_id() = 0;
    virtual void write(const Record& record, Millis patience,
                       std::function<void(const Whereabouts&)> done) = 0;
    virtual void say(const std::string& text, Callback done) = 0;
    virtual void announce(const Record& record) = 0;     // a stall, to the site
    virtual void note_clocks(const Clocks& clocks) = 0;  // for a rank that has started this step
    virtual void note_told_of_kill() = 0;
    virtual void look_up_job(std::function<void(std::optional<slurm::JobState>)> done) = 0;
};

// Decides for a launch when to survey its nodes, and what follows: confirm, report, kill.
// Every monitor has one, and it acts only while its monitor leads.
class StallController {
public:
    // `job` is needed for action=fail, action=requeue and comment=.
    StallController(Scheduler& scheduler, ExchangeNode& exchange, Reporter& reporter,
                    std::unique_ptr<Action> kill, Settings settings, History history,
                    std::unique_ptr<JobControl> job = nullptr);

    // The launch cannot have been still for longer than this node has, so that says when to ask.
    void note_stillness(Millis since_own_progress);
    void schedule();
    bool ever_stalled() const { return history_.ever_stalled(); }

    // Writes the last record, and explains a failure.
    void conclude(View whole, Callback done);
    void stop();
    void snapshot(std::function<void(const Record&)> done);

private:
    void wake();
    void survey(bool confirming);
    void judge(View step, bool confirmed);
    void plan_next_survey(const View& step, const Ruling& ruling);
    void report(const View& step, const Ruling& ruling);
    void warn();
    void condemn();
    void tell(Lines message, Callback done);
    void say(Lines lines, const Record& record, const Whereabouts& where, Callback done);
    void end_launch();
    void look_for_survivors(Millis since_kill, const std::string& error);
    void go_on();
    void finish(const View& whole, bool job_ended_from_outside, const Callback& done);
    void look_up_job(std::function<void(bool ended_from_outside)> done);
    const Record& stamped_record();

    Scheduler& scheduler_;
    ExchangeNode& exchange_;
    Reporter& reporter_;
    Settings settings_;
    History history_;
    Warnings warnings_;
    JobThenKill kill_;
    Killing killing_;
    std::unique_ptr<Action> early_signal_;

    Instant still_since_ = scheduler_.now();
    Instant next_survey_;
    Instant last_survey_ = scheduler_.now();
    Millis doubt_pause_{};
    bool surveying_ = false;
    bool concluding_ = false;
    Timer timer_{scheduler_, [this] { wake(); }};
};

}  // namespace pmix_watch
