#include "observe/thread_watch.h"

#include <functional>
#include <random>

#include "observe/refusal.h"
#include "runtime/mpi/calls.h"
#include "runtime/torch/calls.h"

namespace pmix_watch {
namespace {

constexpr unsigned unreadable_before_doubt = 12;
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

bool sleeps_on_a_file(Kernel& kernel, pid_t pid, pid_t tid, const proc::ThreadStatus& status) {
    return status.is_uninterruptible() || (status.state == 'S' && kernel.waits_on_file_system(pid, tid));
}

void ThreadWatch::look(const Look& look, const Process& process, const proc::ThreadStatus& status,
                       const std::vector<uint64_t>& entry_points, bool is_foremost) {
    progress_ = Progress::none;
    tripped_ = false;
    slept_on_a_file_ = false;
    landmark_.reset();
    cpu_used_ = proc::Nanos(cpu_.growth(look.kernel.thread_cpu(pid_, tid_).count()));
    ran_ = cpu_used_ > 0ns || status.state == 'R';
    if (doing_ == Doing::helping) return;

    const std::vector<Position> positions = read_positions(look, process, status);
    // After the samples were taken, so that a silent wire vouches for them.
    check_wires(look.now);
    if (!positions.empty()) {
        called_back_ = false;
        idles_in_openmp_ = std::ranges::count(positions, Place::openmp, &Position::place) > 0;
        // Not all: a loop that waits for the GPU also comes up for air.
        stays_in_gpu_library_ =
            4 * static_cast<size_t>(std::ranges::count_if(positions, &Position::in_gpu_library)) >=
            3 * positions.size();
    }
    transfers_.clear();
    for (const Position& position : positions) {
        follow(position, look);
        if (position.transfer) transfers_.push_back(*position.transfer);
    }
    if (wait_ && !wait_->wires.empty() && asleep_at_position_ && !ran_) wait_->confirmed = true;
    polls_.conclude({look.interval, cpu_used_, status.voluntary_switches, samples_}, look.now,
                    look.pace.window);
    if (polls_.works_under_locks()) progress_ = Progress::call;

    doubt_ = unreadable_in_a_row_ >= unreadable_before_doubt ? "its stack cannot be unwound" : "";
    if (position_.place == Place::helper && tid_ != pid_) {
        drop_probes();
        doing_ = Doing::helping;
        return;
    }
    // Of a pool of sleeping threads, only those that ever run get probes.
    wants_probes_ = wants_probes_ || ran_ || tid_ == pid_ || wait_;
    const bool probed = wants_probes_ && take_turn(is_foremost);
    if (ticket_.is_shut_out()) doubt_ = "more threads wait in MPI than can be watched at once";
    if (probed && wait_ && wait_->wires.empty())
        arm_wait(look.kernel);
    else if (!wait_ && probed && (ran_ || entries_.empty()))
        arm_entries(look.kernel, entry_points);
    if (probed && (ran_ || !sampler_)) restart_sampler(look);
    follow_file_sleeps(look, status);
    follow_turns_on_a_core(look, status);
    doing_ = conclude();
}

// On a crowded node, a thread that sleeps on a file again and again can be runnable at every look.
void ThreadWatch::follow_file_sleeps(const Look& look, const proc::ThreadStatus& status) {
    const bool has_slept = sleeps_.growth(status.voluntary_switches) > 0;
    if (!wait_ || !wait_->call.call.starts_with("MPI_File_")) return;
    if (status.state != 'R') wait_->last_slept_elsewhere = !sleeps_on_a_file(look.kernel, pid_, tid_, status);
    slept_on_a_file_ = has_slept && !wait_->last_slept_elsewhere && cpu_used_ < look.interval / 10;
}

// A rank that yields at each poll also takes next to no time, but is on a core again and again.
void ThreadWatch::follow_turns_on_a_core(const Look& look, const proc::ThreadStatus& status) {
    constexpr Millis longest_wait_for_a_turn = 200ms;
    const Queued from_now{look.now, {}, status.voluntary_switches, status.involuntary_switches};
    if (!wait_ || status.state != 'R' || !queued_ || queued_->sleeps != status.voluntary_switches) {
        queued_ = wait_ && status.state == 'R' ? std::optional(from_now) : std::nullopt;
        starves_ = false;
        return;
    }
    queued_->cpu += cpu_used_;
    const Millis time = look.now - queued_->since;
    if (time < std::min<Millis>(look.pace.window, 1s)) return;
    const auto turns = static_cast<int64_t>(status.involuntary_switches - queued_->preemptions);
    starves_ = queued_->cpu < time / 100 && turns < time / longest_wait_for_a_turn;
    queued_ = from_now;
}

// A turn lasts from one look to the next, unless it has found the thread in MPI.
bool ThreadWatch::take_turn(bool is_foremost) {
    const bool keeps = is_foremost || wait_ || polls_.wants_wire() || polls_.only_polls();
    if (!ticket_.ask(keeps)) return false;
    if (!sampler_ || !ticket_.is_due_back()) return true;
    drop_probes();
    return ticket_.ask(false);
}

void ThreadWatch::drop_probes() {
    sampler_.reset();
    entries_.clear();
    polls_.disarm();
    if (wait_) wait_ = Wait{wait_->call};
    ticket_.give_up();
}

std::vector<Position> ThreadWatch::read_positions(const Look& look, const Process& process,
                                                  const proc::ThreadStatus& status) {
    std::vector<Snapshot> snapshots = sampler_ ? sampler_->take() : std::vector<Snapshot>();
    samples_ = snapshots.size();
    copies_ = wait_ && wait_->copy.note(snapshots, process.maps);
    asleep_at_position_ &= !ran_ && position_.place != Place::unknown;
    if (status.state == 'R') sleep_.reset();

    const proc::Nanos cpu_before = look.kernel.thread_cpu(pid_, tid_);
    const auto call =
        status.state != 'R' && !asleep_at_position_ ? look.kernel.system_call(pid_, tid_) : std::nullopt;
    if (call) snapshots.push_back({{{stack_pointer, call->sp}, {program_counter, call->pc}}, ""});
    std::vector<Position> positions = look.reader.locate(process, std::move(snapshots));
    if (!call) return positions;

    sleep_ = call;
    const bool lay_still =
        look.kernel.system_call(pid_, tid_) && look.kernel.thread_cpu(pid_, tid_) == cpu_before;
    Position& asleep = positions.back();
    asleep.exact = lay_still && !asleep.guessed;
    // Samples have every register, so they beat a guess about where MPI was called.
    if (!lay_still || (asleep.guessed && samples_ > 0)) {
        positions.pop_back();
        return positions;
    }
    // Samples tell what it did before it fell asleep, so it is read once more without them.
    asleep_at_position_ = samples_ == 0;
    // A thread that does not run makes no progress, whatever its stack holds.
    if (asleep.place == Place::unknown && tid_ != pid_) asleep.place = Place::resting;
    if (asleep.place == Place::application) asleep.place = Place::resting;
    calls_nearby_ = asleep.calls_nearby;
    std::erase_if(calls_nearby_, [&](uint64_t address) { return !process.holds_code_at(address); });
    return positions;
}

void ThreadWatch::follow(const Position& position, const Look& look) {
    could_call_mpi_ |= position.could_call_mpi;
    was_in_torch_ |= position.in_rpc || (position.in_torch && position.is_interpreted);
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
    if (wait_) end_wait(look.now);

    position_ = position;
    idles_in_openmp_ &= position.place == Place::openmp;
    polls_.note_sample(position, look.now);
    if (!communicates(position) || polls_.is_poll(position)) return;
    entries_.clear();
    polls_.disarm();
    wait_ = Wait{position};
    called_back_ = position.place == Place::callback;
    held_since_ = look.now;
    if (is_progress(position.call)) note_call(position.call);  // for all that is known, it has just begun
}

bool ThreadWatch::has_tripped() const {
    const auto fired = std::mem_fn(&Tripwire::fired);
    return tripped_ || std::ranges::any_of(entries_, fired) ||
           (wait_ && !finalizes(wait_->call.call) && std::ranges::any_of(wait_->wires, fired));
}

void ThreadWatch::check_wires(Millis now) {
    polls_.check_wire(now);
    for (const auto& wire : entries_)
        if (wire->fired()) {
            tripped_ = true;
            return note_progress(unnamed_call, wire->address);
        }
    if (!wait_ || std::none_of(wait_->wires.begin(), wait_->wires.end(), std::mem_fn(&Tripwire::fired)))
        return;
    tripped_ = !finalizes(wait_->call.call);
    end_wait(now);
}

void ThreadWatch::end_wait(Millis now) {
    if (is_progress(wait_->call.call)) return note_progress(wait_->call.call, wait_->call.reentry);
    // A lock that was waited for has been let go by another rank.
    if (wait_->confirmed) return note_progress(wait_->call.call, 0);
    polls_.note_prompt_lock(wait_->call, now);
    wait_.reset();
}

void ThreadWatch::note_call(std::string_view call) {
    progress_ =
        std::max(progress_, initializes(call) && call != torch::init_call ? Progress::init : Progress::call);
}

void ThreadWatch::note_progress(std::string_view call, uint64_t address) {
    note_call(call);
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
    if (wait_->wires.empty()) note_refusal(no_breakpoint, doubt_);
}

// With more entry points than debug registers, the likeliest stay and the rest take turns.
void ThreadWatch::arm_entries(Kernel& kernel, const std::vector<uint64_t>& entry_points) {
    if (!polls_.wants_wire()) polls_.disarm();
    const size_t slots = Tripwire::per_thread - (polls_.wants_wire() ? 1 : 0);
    std::vector<uint64_t> wanted = entry_points;
    if (wanted.size() > slots) {
        std::vector<uint64_t> likeliest = calls_nearby_;
        likeliest.insert(likeliest.begin(), wanted.front());
        if (likeliest.size() < pinned_entries) likeliest.push_back(wanted[1]);
        likeliest.resize(std::min(likeliest.size(), slots - 1));
        std::erase_if(wanted,
                      [&](uint64_t one) { return std::count(likeliest.begin(), likeliest.end(), one); });
        // Ranks start their turns at different places, so that together they cover more.
        while (likeliest.size() < slots)
            likeliest.push_back(wanted[(static_cast<size_t>(pid_) * 2 + rotation_++) % wanted.size()]);
        wanted = std::move(likeliest);
    }
    std::erase_if(entries_, [&](const auto& wire) { return std::erase(wanted, wire->address) == 0; });
    for (const uint64_t address : wanted) {
        auto wire = kernel.arm_tripwire(tid_, address);
        if (!wire) break;
        entries_.push_back(std::move(wire));
    }
    if (entries_.empty() && !entry_points.empty()) note_refusal(no_breakpoint, doubt_);
    polls_.arm(kernel, tid_);
}

// The period follows the thread's CPU use, so one that mostly sleeps is sampled densely in the moments it
// runs.
void ThreadWatch::restart_sampler(const Look& look) {
    const bool settled = wait_ ? wait_->confirmed : position_.place != Place::unknown;
    const bool few_do = !settled || (wait_ && !wait_->copy.may_move());
    const int samples = few_do ? 4 : Sampler::most_samples * 2 / 3;
    const proc::Nanos per_tick = cpu_used_ * look.pace.tick.count() / std::max(look.interval, 1ms).count();
    const proc::Nanos period =
        std::clamp<proc::Nanos>(per_tick / samples, 16us, settled ? look.pace.tick : 200us);
    sampler_.reset();
    sampler_ = look.kernel.start_sampler(tid_, jittered(period), few_do ? samples : Sampler::most_samples);
    if (!sampler_) note_refusal("it cannot be sampled", doubt_);
}

ThreadWatch::Doing ThreadWatch::conclude() const {
    if (wait_) return wait_->confirmed || !doubt_.empty() ? Doing::waiting : Doing::unsettled;
    // One that runs while it queues for its turn counts as working.
    if (position_.place == Place::unknown)
        return doubt_.empty() && (sampler_ || !wants_probes_) ? Doing::unsettled : Doing::outside;
    return polls_.only_polls() ? Doing::polling : Doing::outside;
}

bool ThreadWatch::counts_as_work() const {
    return doing_ == Doing::outside ? !idles_in_openmp_ : doing_ == Doing::waiting && called_back_;
}

bool ThreadWatch::may_be_woken_from_outside() const {
    return doing_ == Doing::waiting && (called_back_ || reaches_other_launches(position_.call));
}

bool ThreadWatch::sleeps_on_an_event() const {
    return sleeps_outside() && !(sleep_ && sleep_->waits_for_sibling);
}

const Position& ThreadWatch::position() const {
    return doing_ == Doing::polling ? polls_.poll() : position_;
}

}  // namespace pmix_watch
