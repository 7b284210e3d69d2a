#pragma once

#include <functional>

#include "launchers/launch_finder.h"
#include "launchers/step_profile.h"

namespace pmix_watch {

// The way to the user's stderr. It is slurmstepd's own descriptor 2, borrowed only for the moment of writing,
// since the step cannot end while anyone holds it. Slurm closes it after the last task's exit hook.
class Voice {
public:
    explicit Voice(const StepProfile& step) : step_(step), stepd_(step.started.stepd) {}

    bool is_open() const { return state_ != State::closed; }
    void say(const std::string& text, std::function<void(bool written)> done);
    // Through slurmctld, to the job's batch output or its salloc.
    void notify_job(const std::string& text, std::function<void(bool sent)> done);

    void last_task_exited(bool holding);
    bool is_writing() const { return writing_ > 0; }
    // Asks the plugin to hold the last task's exit, or lets it go.
    void set_needed(bool needed);

private:
    enum class State : uint8_t { tasks_run, held, closed };

    const StepProfile& step_;
    ExitWatch stepd_;
    State state_ = State::tasks_run;
    bool needed_ = false;
    size_t writing_ = 0;
};

}  // namespace pmix_watch
