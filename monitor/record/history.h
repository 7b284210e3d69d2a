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
    bool is_condemned() const { return condemned_; }  // whatever has come of the kill
    bool kill_failed() const { return condemned_ && record_.action != ActionTaken::killed; }

    bool is_news(const Ruling& ruling) const { return course_.is_news(ruling); }
    bool has_passed(const View& step, const Ruling& ruling) const { return course_.has_passed(step, ruling); }

    void note_stall(const View& step, const Ruling& ruling);
    // For a step that goes on. True if some of its ranks are deadlocked, and the user has yet to be told.
    bool note_partial_deadlock(const View& step);
    // True if ranks have outlived the kill, and the user has yet to be told.
    bool note_survivors(const View& step, Millis since_kill, const std::string& error);
    // After every survey, whatever else is noted of it.
    void note_lasting(const Ruling& ruling, Instant now);
    void note_passing(Instant now, Millis since_progress = {});
    void note_end(const View& step, bool job_ended_from_outside, Instant now);

    // For `pmix-watch status`.
    Record snapshot(const View& step, const Ruling& ruling) const;

private:
    void lengthen_stall(StallKind kind, Millis duration, bool is_outside);
    void lengthen_stall_until(Instant time);
    void file_stall_as_past(bool went_on);
    void take_back_recent_passing(Instant now);

    struct Sighting {
        Instant when;
        Stall stall;
        bool is_outside = false;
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
    bool condemned_ = false;
};

}  // namespace pmix_watch
