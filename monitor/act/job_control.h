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
    virtual void plan(const Record& record, std::function<void(const JobPlan&)> done) = 0;
    virtual void comment(const Record& record, Callback done) = 0;
    // Gives what was done, or nothing if it is worth another try.
    virtual void carry_out(const JobPlan& plan, std::function<void(std::optional<JobAction>)> done) = 0;
};

std::unique_ptr<JobControl> make_job_control(uint32_t job, const Identity& user, const Settings& settings);

}  // namespace pmix_watch
