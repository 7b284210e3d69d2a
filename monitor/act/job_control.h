// What is done to the whole job of a launch that is killed.
#pragma once

#include <functional>

#include "base/scheduler.h"
#include "record/job_plan.h"
#include "wire/requests.h"

namespace pmix_watch {

// Callbacks run later, and not at all once this is gone.
class JobControl {
public:
    virtual ~JobControl() = default;
    // Gives nothing if slurmctld does not answer. A launch that `has_finished` is not run again.
    virtual void plan(const Record& record, bool has_finished,
                      std::function<void(const std::optional<JobPlan>&)> done) = 0;
    // A second comment corrects the first.
    virtual void comment(const std::string& line, Callback done) = 0;
    // Gives nothing if it is worth another try.
    virtual void carry_out(const JobPlan& plan, std::function<void(std::optional<worker::JobEnd>)> done) = 0;
};

std::unique_ptr<JobControl> make_job_control(uint32_t job, const Identity& user, const Settings& settings,
                                             const std::string& open_mode);

}  // namespace pmix_watch
