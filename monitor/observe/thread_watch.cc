#include "observe/thread_watch.h"

#include <cstring>
#include <functional>
#include <random>

#include "runtime/mpi/calls.h"

namespace pmix_watch {
namespace {

constexpr unsigned unreadable_before_doubt = 12;
constexpr double fading = 63.0 / 64;
// "Does nothing but poll": the loop around the call takes a little time too.
constexpr double most_other_work_per_poll = 0.25;
constexpr size_t pinned_entries = 2;

bool communicates(const Position& position) {
    return position.in_mpi() && kind_of(position.call) == CallKind::communicating;
}

// So that sampling cannot fall into step with a loop.
proc::Nanos jittered(proc::Nanos period) {
    static std::minstd_rand random(static_cast<unsigned>(getpid()));
    return period * static_cast<int>(75 + random() % 50) / 100;
}

}  // namespace

void ThreadWatch::look(const Look& look, const Process& process, const proc::ThreadStatus& status,
                       const std::vector<uint64_t>& entry_points) {
    progressed_ = false;
    landmark_.reset();
    cpu_used_ = proc::Nanos(cpu_.growth(look.kernel.thread_cpu(pid_, tid_).count()));
    ran_ = cpu_used_ > 0ns || status.state == 'R';
    if (doing_ == Doing::helping) return;

    const std::vector<Position> positions = read_positions(look, process, status);
    // After the samples were taken, so that a silent wire vouches for them.
    check_wires();
    if (!positions.empty()) {
        called_back_ = false;
        idles_in_openmp_ = true;
    }
    for (const Position& position : positions) follow(position, look);
    if (wait_ && !wait_->wires.empty() && asleep_at_position_ && !ran_) wait_->confirmed = true;

    doubt_ = unreadable_in_a_row_ >= unreadable_before_doubt ? "its stack cannot be unwound" : "";
    if (position_.place == Place::helper && tid_ != pid_) {
        sampler_.reset();
        entries_.clear();
        doing_ = Doing::helping;
        return;
    }
    // Of a pool of sleeping threads, only those that ever run get probes.
    const bool probed = ran_ || tid_ == pid_ || wait_ || sampler_;
    if (wait_ && wait_->wires.empty())
        arm_wait(look.kernel);
    else if (!wait_ && probed && (ran_ || entries_.empty()))
        arm_entries(look.kernel, entry_points);
    if (probed && (ran_ || !sampler_)) restart_sampler(look);
    doing_ = conclude(look);
}

std::vector<Position> ThreadWatch::read_positions(const Look& look, const Process& process,
                                                  const proc::ThreadStatus& status) {
    std::vector<Snapshot> snapshots = sampler_ ? sampler_->take() : std::vector<Snapshot>();
    const size_t samples = snapshots.size();
    asleep_at_position_ &= !ran_ && position_.place != Place::unknown;
    if (status.state == 'R') waits_for_sibling_ = waits_for_file_lock_ = false;

    const proc::Nanos cpu_before = look.kernel.thread_cpu(pid_, tid_);
    const auto call =
        status.state != 'R' && !asleep_at_position_ ? look.kernel.system_call(pid_, tid_) : std::nullopt;
    if (call) snapshots.push_back({{{stack_pointer, call->sp}, {program_counter, call->pc}}, ""});
    std::vector<Position> positions = look.reader.locate(process, std::move(snapshots));
    if (!call) return positions;

    waits_for_sibling_ = call->waits_for_sibling;
    waits_for_file_lock_ = call->waits_for_file_lock();
    const bool lay_still =
        look.kernel.system_call(pid_, tid_) && look.kernel.thread_cpu(pid_, tid_) == cpu_before;
    Position& asleep = positions.back();
    asleep.exact = lay_still && !asleep.guessed;
    // Samples have every register, so they beat a guess about where MPI was called.
    if (!lay_still || (asleep.guessed && samples > 0)) {
        positions.pop_back();
        return positions;
    }
    // Samples tell what it did before it fell asleep, so it is read once more without them.
    asleep_at_position_ = samples == 0;
    // A thread that does not run makes no progress, whatever its stack holds.
    if (asleep.place == Place::unknown && tid_ != pid_) asleep.place = Place::resting;
    if (asleep.place == Place::application) asleep.place = Place::resting;
    return positions;
}

void ThreadWatch::follow(const Position& position, const Look& look) {
    could_call_mpi_ |= position.could_call_mpi;
    if (position.place == Place::unknown) {
        // Inside a proven wait the wires see everything that matters.
        unreadable_in_a_row_ += wait_ && wait_->confirmed ? 0 : 1;
        return;
    }
    unreadable_in_a_row_ = 0;
    if (wait_ && position.in_same_call(wait_->call)) {
        wait_->confirmed |= !wait_->wires.empty();
        called_back_ |= position.place == Place::callback;
        if (position.place == Place::callback || !called_back_) position_ = position;
        return;
    }
    if (wait_ && wait_->confirmed && !position.exact) {
        // Application code under a silent wire is a callback whose stack was too deep to follow.
        called_back_ |= position.place == Place::application;
        return;
    }
    if (wait_) note_progress(wait_->call.reentry);

    position_ = position;
    idles_in_openmp_ &= position.place == Place::openmp;
    weigh_polling(position, look.now);
    if (!communicates(position)) return;
    entries_.clear();
    wait_ = Wait{position};
    called_back_ = position.place == Place::callback;
    held_since_ = look.now;
    progressed_ = true;  // for all that is known, the call has just begun
}

void ThreadWatch::weigh_polling(const Position& position, Millis now) {
    const bool polls = position.place == Place::in_call && kind_of(position.call) == CallKind::polling;
    if (!polls && position.place != Place::application && position.place != Place::callback) return;
    if (polls && polls_ <= other_work_) held_since_ = now;
    polls_ = polls_ * fading + (polls ? 1 : 0);
    other_work_ = other_work_ * fading + (polls ? 0 : 1);
    if (!polls) return;
    poll_ = position;
    last_polled_ = now;
}

void ThreadWatch::check_wires() {
    for (const auto& wire : entries_)
        if (wire->fired()) return note_progress(wire->address);
    if (wait_ && std::any_of(wait_->wires.begin(), wait_->wires.end(), std::mem_fn(&Tripwire::fired)))
        note_progress(wait_->call.reentry);
}

void ThreadWatch::note_progress(uint64_t address) {
    progressed_ = true;
    if (address != 0) landmark_ = Landmark{pid_, tid_, address};
    if (wait_) position_ = {};
    wait_.reset();
    entries_.clear();
}

void ThreadWatch::arm_wait(Kernel& kernel) {
    // The second wire catches a thread that leaves by longjmp or an exception and comes back.
    for (const uint64_t address : {wait_->call.return_address, wait_->call.reentry}) {
        auto wire = address != 0 ? kernel.arm_tripwire(tid_, address) : nullptr;
        if (!wire) break;
        wait_->wires.push_back(std::move(wire));
    }
    if (wait_->wires.empty())
        doubt_ = std::string("no hardware breakpoint can be set: ") + std::strerror(errno);
}

// With more entry points than debug registers, the likeliest stay and the rest take turns.
void ThreadWatch::arm_entries(Kernel& kernel, const std::vector<uint64_t>& entry_points) {
    const size_t count = entry_points.size();
    if (count <= Tripwire::per_thread && entries_.size() == count) return;
    while (entries_.size() > pinned_entries) entries_.pop_back();
    for (size_t slot = entries_.size(); slot < std::min(count, Tripwire::per_thread); ++slot) {
        // Ranks start their turns at different places, so that together they cover more.
        const size_t turn = static_cast<size_t>(pid_) * 2 + rotation_++;
        const size_t index = slot < pinned_entries ? slot : pinned_entries + turn % (count - pinned_entries);
        auto wire = kernel.arm_tripwire(tid_, entry_points[index]);
        if (!wire) break;
        entries_.push_back(std::move(wire));
    }
    if (entries_.empty() && count > 0)
        doubt_ = std::string("no hardware breakpoint can be set: ") + std::strerror(errno);
}

// The period follows the thread's CPU use, so one that mostly sleeps is sampled densely in the moments it
// runs.
void ThreadWatch::restart_sampler(const Look& look) {
    const bool settled = wait_ ? wait_->confirmed : position_.place != Place::unknown;
    const int samples = wait_ || !settled ? 4 : Sampler::most_samples * 2 / 3;
    const proc::Nanos per_tick = cpu_used_ * look.pace.tick.count() / std::max(look.interval, 1ms).count();
    const proc::Nanos period =
        std::clamp<proc::Nanos>(per_tick / samples, 16us, settled ? look.pace.tick : 200us);
    sampler_.reset();
    sampler_ = look.kernel.start_sampler(tid_, jittered(period),
                                         wait_ || !settled ? samples : Sampler::most_samples);
    if (!sampler_ && errno != ESRCH) doubt_ = std::string("it cannot be sampled: ") + std::strerror(errno);
}

ThreadWatch::Doing ThreadWatch::conclude(const Look& look) const {
    if (wait_) return wait_->confirmed || !doubt_.empty() ? Doing::waiting : Doing::unsettled;
    if (position_.place == Place::unknown) return doubt_.empty() ? Doing::unsettled : Doing::outside;
    const bool polls = polls_ > 0 && other_work_ <= polls_ * most_other_work_per_poll;
    return polls && look.now - last_polled_ <= look.pace.window ? Doing::polling : Doing::outside;
}

bool ThreadWatch::counts_as_work() const {
    return doing_ == Doing::outside ? !idles_in_openmp_ : doing_ == Doing::waiting && called_back_;
}

bool ThreadWatch::may_be_woken_from_outside() const {
    return doing_ == Doing::waiting &&
           (called_back_ || waits_for_file_lock_ || reaches_other_launches(position_.call));
}

bool ThreadWatch::sleeps_on_an_event() const {
    return doing_ == Doing::outside && !idles_in_openmp_ && !waits_for_sibling_;
}

const Position& ThreadWatch::position() const {
    return doing_ == Doing::polling ? poll_ : position_;
}

}  // namespace pmix_watch
