#pragma once

#include "act/kill.h"
#include "act/record_file.h"
#include "record/history.h"

namespace pmix_watch {

// Decides for a launch: when to ask the other nodes, and what follows from their answer.
// Every monitor has one, and it acts only while its monitor leads.
class Lead {
public:
    Lead(Context& context, ExchangeNode& member, Reporter& reporter, Killer& killer, History history);

    // The launch cannot have been still for longer than this node has, so that says when to ask.
    void note_stillness(Millis since_own_progress);
    bool has_told_of_kill() const { return history_.was_killed() && !surveying_; }
    void conclude(View whole, Callback done);
    void snapshot(std::function<void(const Record&)> done);

private:
    void schedule();
    void wake();
    void survey(bool confirming);
    void judge(View step, bool confirmed);
    void plan_next_survey(const View& step, const Ruling& ruling);
    void report(const View& step, const Ruling& ruling);
    void report_partial_deadlock(const View& step);
    void note_passing();
    void finish(const View& whole, bool job_ended_from_outside, const Callback& done);
    void look_up_job(std::function<void(bool ended_from_outside)> done);
    const Record& stamped_record();

    Context& context_;
    ExchangeNode& member_;
    Reporter& reporter_;
    Killer& killer_;
    History history_;

    Instant still_since_ = Clock::now();
    Instant next_survey_;
    Instant last_survey_ = Clock::now();
    Millis doubt_pause_{};
    bool surveying_ = false;
    bool concluding_ = false;
    bool named_ = false;
    Timer timer_{[this] { wake(); }};
    Lifeline lifeline_;
};

}  // namespace pmix_watch
