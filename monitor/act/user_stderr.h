#pragma once

#include "base/unique_fd.h"
#include "linux/loop.h"
#include "wire/events.h"

namespace pmix_watch {

// Neither srun nor mpirun acknowledges what it has read, so these two waits stand in for that.
// Once the tasks of a killed step have all exited, srun drops the output that it has not read yet.
inline constexpr Millis time_for_srun_to_read{200};
// An mpirun that learns of a rank's death may exit without passing on what its srun has printed.
inline constexpr Millis time_for_mpirun_to_read{500};

// Drops what is parked there, and whatever is still to come.
void unpark(UniqueFd& parked);

// The way to the user's stderr on this node. The step cannot end while anyone holds that. So the plugin parks
// it in a socket until the last task's exit hook, and the monitor takes a copy only for the moment of
// writing. Slurm may skip that hook or kill it midway, so the monitor unparks it too.
class UserStderr {
public:
    // Where the step's output goes.
    enum class Route : uint8_t { to_user, through_mpirun, nowhere };
    using Done = std::function<void(bool written)>;

    UserStderr(Identity user, UniqueFd parked, uint32_t job, Route route)
        : user_(std::move(user)), job_(job), route_(route), parked_(std::move(parked)) {}

    bool is_open() const { return state_ != State::closed; }
    bool passes_mpirun() const { return route_ == Route::through_mpirun; }
    bool is_writing() const { return writing_ > 0; }

    void say(const std::string& text, Done done);
    // Through slurmctld, to the job's batch output or its salloc.
    void notify_job(const std::string& text, Done done);
    // Through the mpirun that reads what these ranks print.
    void say_as_rank(std::vector<pid_t> ranks, const std::string& text, Done done);

    void last_task_exited(bool holding);
    void close();
    // Asks the plugin to hold the last task's exit, or lets it go.
    enum class Need : uint8_t { none, to_speak, to_await_job };
    void set_need(Need need);

private:
    enum class State : uint8_t { tasks_run, held, closed };

    Identity user_;
    uint32_t job_;
    Route route_;
    UniqueFd parked_;
    State state_ = State::tasks_run;
    Need need_ = Need::none;
    size_t writing_ = 0;
};

}  // namespace pmix_watch
