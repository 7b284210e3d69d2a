#include "act/user_stderr.h"

#include <sys/socket.h>

#include "linux/threads.h"

namespace pmix_watch {
namespace {

using namespace std::chrono_literals;

constexpr Millis patience_with_stderr = 1s;
// Once the tasks of a killed step have all exited, srun drops the output that it has not read yet.
constexpr Millis time_for_srun_to_read = 200ms;

void cue(Cue cue) {
    send(events_fd, &cue, sizeof cue, MSG_DONTWAIT | MSG_NOSIGNAL);
}

}  // namespace

void Voice::say(const std::string& text, std::function<void(bool)> done) {
    // Open MPI sends the output of its daemons' step to /dev/null.
    if (step_.launcher == Launcher::openmpi) return notify_job(text, std::move(done));
    UniqueFd stderr_of_user = is_open() ? stepd_.copy_of_descriptor(STDERR_FILENO) : UniqueFd();
    if (!stderr_of_user) return run_after(0ms, [done = std::move(done)] { done(false); });
    ++writing_;
    run_errand(
        step_.as_user(), worker::Say{text}, patience_with_stderr,
        [this, done = std::move(done)](const std::string& error) {
            run_after(time_for_srun_to_read, [this] {
                --writing_;
                set_needed(needed_);
            });
            done(error.empty());
        },
        std::move(stderr_of_user));
}

void Voice::notify_job(const std::string& text, std::function<void(bool)> done) {
    // Slurm puts its own name before the first line, and ends the last.
    const std::string lines = "message from pmix-watch:\n" + text.substr(0, text.size() - 1);
    run_errand(step_.as_user(), worker::NotifyJob{step_.address.job, lines}, patience_with_stderr,
               [done = std::move(done)](const std::string& error) { done(error.empty()); });
}

void Voice::last_task_exited(bool holding) {
    if (state_ != State::closed) state_ = holding ? State::held : State::closed;
    if (holding) run_after(longest_hold, [this] { state_ = State::closed; });
}

void Voice::set_needed(bool needed) {
    const bool changed = std::exchange(needed_, needed) != needed;
    if (state_ == State::tasks_run && changed) cue(needed ? Cue::hold : Cue::no_hold);
    if (state_ != State::held || needed || writing_ > 0) return;
    cue(Cue::go);
    state_ = State::closed;
}

}  // namespace pmix_watch
