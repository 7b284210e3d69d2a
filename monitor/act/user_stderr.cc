#include "act/user_stderr.h"

#include <fcntl.h>
#include <sys/socket.h>

#include "base/fd_passing.h"
#include "transport/worker_process.h"

namespace pmix_watch {
namespace {

constexpr Millis patience_with_stderr = 1s;

void cue(Cue cue) {
    send(events_fd, &cue, sizeof cue, MSG_DONTWAIT | MSG_NOSIGNAL);
}

}  // namespace

void unpark(UniqueFd& parked) {
    shutdown(parked.get(), SHUT_RD);
    char byte = 0;
    receive_with_fd(parked.get(), &byte, 1, nullptr);
    parked.reset();
}

void UserStderr::say(const std::string& text, Done done) {
    UniqueFd stderr_of_user;
    if (char byte = 0; is_open() && route_ != Route::nowhere)
        receive_with_fd(parked_.get(), &byte, 1, &stderr_of_user, MSG_PEEK);
    if (!stderr_of_user) return loop().after(0ms, [done = std::move(done)] { done(false); });

    // Only a pipe has a reader to wait for. Asking its size, unlike fstat, never touches a file system.
    const bool is_passed_on = fcntl(stderr_of_user.get(), F_GETPIPE_SZ) > 0;
    ++writing_;
    const auto written = [this, is_passed_on, done = std::move(done)](const worker::Outcome& outcome) {
        loop().after(is_passed_on ? time_for_srun_to_read : 0ms, [this] {
            --writing_;
            set_need(need_);
        });
        loop().after(is_passed_on && route_ == Route::through_mpirun ? time_for_mpirun_to_read : 0ms,
                     [done, outcome] { done(outcome.error.empty()); });
    };
    ask_new_worker({user_}, worker::Say{text}, patience_with_stderr, written, std::move(stderr_of_user));
}

void UserStderr::notify_job(const std::string& text, Done done) {
    // Slurm puts its own name before the first line, and ends the last.
    const std::string lines = "message from pmix-watch:\n" + text.substr(0, text.size() - 1);
    ask_new_worker({user_}, worker::NotifyJob{job_, lines}, patience_with_stderr,
                   [done = std::move(done)](const worker::Outcome& outcome) { done(outcome.error.empty()); });
}

void UserStderr::say_as_rank(std::vector<pid_t> ranks, const std::string& text, Done done) {
    ask_new_worker({user_}, worker::SayAsRank{std::move(ranks), text}, patience_with_stderr,
                   [done = std::move(done)](const worker::Outcome& outcome) {
                       const bool written = outcome.error.empty();
                       loop().after(written ? time_for_mpirun_to_read : 0ms, [=] { done(written); });
                   });
}

void UserStderr::last_task_exited(bool holding) {
    if (!holding || state_ == State::closed) return close();
    state_ = State::held;
    loop().after(longest_hold, [this] {
        loop().after(need_ == Need::to_await_job ? longest_hold_for_job - longest_hold : 0ms,
                     [this] { close(); });
    });
}

void UserStderr::close() {
    state_ = State::closed;
    unpark(parked_);
}

void UserStderr::set_need(Need need) {
    const Need before = std::exchange(need_, need);
    if (need != before && state_ == State::tasks_run && need != Need::to_await_job)
        cue(need == Need::none ? Cue::no_hold : Cue::hold);
    if (need != before && state_ != State::closed && need == Need::to_await_job) cue(Cue::hold_for_job);
    if (state_ != State::held || need != Need::none || writing_ > 0) return;
    cue(Cue::go);
    close();
}

}  // namespace pmix_watch
