#include "progress/poll_watch.h"

#include <cmath>

namespace pmix_watch {
namespace {

constexpr double fading_per_sample = 63.0 / 64;
// "Does nothing but poll": the loop around the call takes a little time too.
constexpr double most_other_work_per_poll = 0.25;
constexpr double least_work_per_lock = 4;

// An interpreter's loop takes far longer than its poll, so there the sign is that it soon sleeps again.
constexpr double longest_turn_between_naps = 0.001;
constexpr double most_cpu_between_naps = 0.25;
// With longer naps, waking takes longer than the poll in any language.
constexpr double most_cpu_at_rest = 0.02;
constexpr double cost_of_a_sample = 40e-6;

double seconds_of(proc::Nanos time) {
    return std::chrono::duration<double>(time).count();
}

}  // namespace

bool PollWatch::is_poll(const Position& position) const {
    return position.place == Place::in_call && (position.call.kind == Call::Kind::polling ||
                                                (locks_return_ && position.call.takes_window_lock()));
}

void PollWatch::check_wire(Millis now) {
    if (!wire_) return;
    if (!wire_->fired()) {
        locks_return_ = false;
        return;
    }
    last_polled_ = now;
    wire_.reset();
}

void PollWatch::note_sample(const Position& position, Millis now) {
    const bool polls = is_poll(position);
    if (!polls && position.place != Place::application && position.place != Place::callback) return;
    if (polls && !only_polls_ && polls_ <= other_work_) since_ = now;
    polls_ = polls_ * fading_per_sample + (polls ? 1 : 0);
    other_work_ = other_work_ * fading_per_sample + (polls ? 0 : 1);
    if (!polls) return;
    poll_ = position;
    last_polled_ = now;
}

void PollWatch::note_prompt_lock(const Position& call, Millis now) {
    locks_return_ = true;
    note_sample(call, now);
}

void PollWatch::conclude(const Turn& turn, Millis now, Millis window) {
    const double fading = std::exp(-2 * seconds_of(turn.interval) / seconds_of(window));
    const double own_cpu = seconds_of(turn.cpu) - cost_of_a_sample * static_cast<double>(turn.samples);
    seconds_ = seconds_ * fading + seconds_of(turn.interval);
    cpu_seconds_ = cpu_seconds_ * fading + std::max(own_cpu, 0.0);
    wakings_ = wakings_ * fading + static_cast<double>(switches_.growth(turn.voluntary_switches));
    naps_ = cpu_seconds_ < longest_turn_between_naps * wakings_ &&
            cpu_seconds_ < most_cpu_between_naps * seconds_;

    const bool rests = naps_ && (poll_.is_interpreted || cpu_seconds_ < most_cpu_at_rest * seconds_);
    const bool does_little_else = other_work_ <= polls_ * most_other_work_per_poll || rests;
    only_polls_ = poll_.in_mpi() && does_little_else && now - last_polled_ <= window;
}

void PollWatch::arm(Kernel& kernel, pid_t tid) {
    if (wants_wire() && !wire_) wire_ = kernel.arm_tripwire(tid, poll_.return_address);
    // Without a wire, nothing would show that a lock has stopped returning.
    locks_return_ &= wire_ != nullptr;
}

bool PollWatch::works_under_locks() const {
    return locks_return_ && !only_polls_ && other_work_ > least_work_per_lock * std::max(polls_, 1.0);
}

}  // namespace pmix_watch
