#pragma once

#include "act/termination.h"
#include "record/warnings.h"

namespace pmix_watch {

// Decides for a launch when to survey its nodes, and what follows: confirm, report, kill.
// Every monitor has one, and it acts only while its monitor leads.
class StallController {
public:
    StallController(Scheduler& scheduler, ExchangeNode& exchange, Reporter& reporter,
                    std::unique_ptr<Action> kill, Settings settings, History history,
                    std::unique_ptr<JobControl> job);

    // The launch cannot have been still for longer than this node has, so that says when to ask.
    void note_stillness(Millis since_own_progress);
    void schedule();
    bool ever_stalled() const { return history_.ever_stalled(); }

    // Writes the last record, and explains a failure.
    void conclude(View whole, Callback done);
    void stop();
    // Another monitor concludes.
    void leave();
    void snapshot(bool every_stack, balance::Span samples, std::function<void(const Record&)> done);

private:
    void wake();
    void survey(bool confirming);
    void judge(View step, bool confirmed);
    void plan_next_survey(const View& step, const Ruling& ruling);
    void report(const View& step, const Ruling& ruling);
    void warn(const Ruling& ruling);
    void take_reprieve(const std::optional<View>& step);
    void note_passing(const View& step);
    void go_on();
    void finish(const View& whole, bool job_ended_from_outside, const Callback& done);
    void end_job_too(Lines message, const Callback& done);

    Scheduler& scheduler_;
    ExchangeNode& exchange_;
    Reporter& reporter_;
    Settings settings_;
    History history_;
    std::unique_ptr<Action> kill_;
    std::unique_ptr<JobControl> job_;
    Warnings warnings_;
    Reports reports_{scheduler_, reporter_, settings_, history_};
    JobEnding job_ending_{scheduler_, *job_, reports_, history_, settings_};
    Termination termination_{
        {scheduler_, exchange_, reports_, history_, settings_, *kill_, *job_, job_ending_},
        [this](const std::optional<View>& step) { take_reprieve(step); }};

    Instant still_since_ = scheduler_.now();
    Instant next_survey_;
    Instant last_survey_ = scheduler_.now();
    Millis doubt_pause_{};
    bool told_of_pause_ = false;
    bool surveying_ = false;
    bool is_ending_ = false;  // by itself, or at the hands of Slurm
    Timer timer_{scheduler_, [this] { wake(); }};
};

}  // namespace pmix_watch
