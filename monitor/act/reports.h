#pragma once

#include "base/scheduler.h"
#include "record/history.h"
#include "record/message.h"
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
    virtual void await_job(bool needed) = 0;  // so that the script does not go on meanwhile
    virtual void look_up_job(std::function<void(std::optional<slurm::JobState>)> done) = 0;
};

// Brings a launch's history into its record, and before its user.
class Reports {
public:
    Reports(Scheduler& scheduler, Reporter& reporter, const Settings& settings, History& history)
        : scheduler_(scheduler), reporter_(reporter), settings_(settings), history_(history) {}

    Reporter& reporter() { return reporter_; }
    const Record& record();  // with its name and the time

    void write(std::function<void(const Whereabouts&)> done = [](const Whereabouts&) {});
    // Waits less, since the user is waiting too.
    void write_before_message(std::function<void(const Whereabouts&)> done);
    void say(
        Lines lines, const Whereabouts& where = {}, Callback done = [] {});
    // Makes it the record's message, writes that, and says it.
    void tell(Lines message, Callback done);

    // Notes what slurmctld says of the job. Without an answer soon, the job counts as running.
    void look_up_job(std::function<void(bool ended_from_outside)> done);

private:
    Scheduler& scheduler_;
    Reporter& reporter_;
    const Settings& settings_;
    History& history_;
};

}  // namespace pmix_watch
