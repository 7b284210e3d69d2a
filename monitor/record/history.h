#pragma once

#include "judge/diagnose.h"
#include "judge/stall_course.h"
#include "record/record.h"

namespace pmix_watch {

// A launch's record as it changes: stalls come, are reported, and pass or end it.
class History {
public:
    History(Record blank, Settings settings, Circumstances circumstances)
        : record_(std::move(blank)),
          settings_(std::move(settings)),
          circumstances_(std::move(circumstances)) {}

    Record& record() { return record_; }
    bool is_stalled() const { return record_.stall.has_value(); }
    bool ever_stalled() const { return record_.action != ActionTaken::none; }
    bool is_condemned() const { return fate_ != Fate::open; }
    bool is_struck() const { return fate_ >= Fate::struck; }  // whatever has come of it
    bool kill_failed() const { return fate_ == Fate::outlived_kill; }
    // After its end: whether it failed because a rank or its server gave up waiting.
    bool gave_up_waiting() const { return gave_up_waiting_; }

    bool is_news(const Ruling& ruling) const { return course_.is_news(ruling); }
    bool has_passed(const View& step, const Ruling& ruling) const { return course_.has_passed(step, ruling); }

    void note_stall(const View& step, const Ruling& ruling);
    // For a step that goes on. True if some of its ranks are deadlocked, and the user has yet to be told.
    bool note_partial_deadlock(const View& step);
    void note_struck();
    // The kill that was due does not come.
    void note_reprieve();
    void note_end_of_job(Millis ago) { circumstances_.since_job_ended = ago; }
    // True if ranks have outlived the kill, and the user has yet to be told.
    bool note_survivors(const View& step, Millis since_kill, const std::string& error);
    // After every survey, whatever else is noted of it.
    void note_lasting(const Ruling& ruling, Instant now);
    void note_passing(Instant now, Millis since_progress = {});
    void note_end(const View& step, bool job_ended_from_outside, Instant now);

    // For `pmix-watch status`.
    Record snapshot(const View& step, const Ruling& ruling) const;

private:
    void lengthen_stall(const Ruling& ruling, Millis more = {});
    void lengthen_stall_until(Instant time);
    void file_stall_as_past(bool went_on);
    void take_back_recent_passing(Instant now);

    enum class Fate : uint8_t { open, condemned, struck, outlived_kill };

    struct Sighting {
        Instant when;
        Ruling ruling;
    };

    struct Passing {
        Instant when;
        Record before;
    };

    Record record_;
    Settings settings_;
    Circumstances circumstances_;
    StallCourse course_{settings_};
    Diagnosis of_stall_;  // the one that holds
    std::optional<Passing> last_passing_;
    std::optional<Sighting> last_sighting_;
    Fate fate_ = Fate::open;
    bool gave_up_waiting_ = false;
};

}  // namespace pmix_watch
