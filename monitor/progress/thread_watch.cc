#include "progress/thread_watch.h"

#include <functional>
#include <random>

namespace pmix_watch {
namespace {

constexpr unsigned unreadable_before_doubt = 12;
constexpr size_t pinned_entries = 2;

bool communicates(const Position& position) {
    return position.in_mpi() && position.call.communicates();
}

void note_call(const Call& call, ThreadSeen& seen) {
    using Progress = ThreadSeen::Progress;
    seen.progress =
        std::max(seen.progress, call.initializes() && !call.is_of_group() ? Progress::init : Progress::call);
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

ThreadSeen ThreadWatch::look(const Look& look, const Process& process, const proc::ThreadStatus& status,
                             const worker::EntryPoints& entries, bool is_foremost) {
    ThreadSeen seen{.pid = pid_,
                    .tid = tid_,
                    .cpu = proc::Nanos(cpu_.growth(look.kernel.thread_cpu(pid_, tid_).count()))};
    seen.ran = seen.cpu > 0ns || status.state == 'R';
    const auto is_helper = [this] { return position_.place == Place::helper && tid_ != pid_; };
    if (!is_helper()) follow_samples(look, process, status, seen);
    seen.position = position_;
    if (is_helper()) {
        drop_probes();
        return seen;
    }

    if (unreadable_in_a_row_ >= unreadable_before_doubt)
        seen.doubt = "its stack cannot be unwound" +
                     (entries.unreadable.empty() ? "" : ", since " + entries.unreadable);
    // Of a pool of sleeping threads, only those that ever run get probes.
    wants_probes_ = wants_probes_ || seen.ran || tid_ == pid_ || wait_;
    const bool probed = wants_probes_ && take_turn(is_foremost);
    if (ticket_.is_shut_out()) seen.doubt = "more threads wait in MPI than can be watched at once";
    if (probed && wait_ && wait_->wires.empty())
        arm_wait(look.kernel, seen.doubt);
    else if (!wait_ && probed && (seen.ran || entries_.empty()))
        arm_entries(look.kernel, entries.addresses, seen.doubt);
    if (probed && (seen.ran || !sampler_)) restart_sampler(look, seen);
    follow_file_sleeps(look, status, seen);
    follow_turns_on_a_core(look, status, seen.cpu);

    seen.doing = conclude(!seen.doubt.empty());
    if (seen.doing == Doing::polling) seen.position = polls_.poll();
    seen.held_since = seen.doing == Doing::polling ? polls_.since() : held_since_;
    seen.last_polled = polls_.last_polled();
    seen.sleep = sleep_;
    seen.awaits_gpu_since = gpu_.waits_since();
    seen.starves = seen.doing == Doing::waiting && starves_;
    seen.counts_as_work =
        seen.doing == Doing::outside ? !idles_in_openmp_ : seen.doing == Doing::waiting && called_back_;
    seen.stays_in_gpu_library = stays_in_gpu_library_;
    seen.could_call_mpi = could_call_mpi_;
    seen.was_in_group = was_in_group_;
    return seen;
}

void ThreadWatch::follow_samples(const Look& look, const Process& process, const proc::ThreadStatus& status,
                                 ThreadSeen& seen) {
    const std::vector<Position> positions = read_positions(look, process, status, seen);
    // After the samples were taken, so that a silent wire vouches for them.
    check_wires(look.now, seen);
    if (!positions.empty()) {
        called_back_ = false;
        idles_in_openmp_ = std::ranges::count(positions, Place::openmp, &Position::place) > 0;
        // Not all: a loop that waits for the GPU also comes up for air.
        stays_in_gpu_library_ =
            4 * static_cast<size_t>(std::ranges::count_if(positions, &Position::in_gpu_library)) >=
            3 * positions.size();
    }
    for (const Position& position : positions) {
        follow(position, look, seen);
        if (position.transfer) seen.transfers.push_back(*position.transfer);
    }
    if (wait_ && !wait_->wires.empty() && asleep_at_position_ && !seen.ran) wait_->confirmed = true;
    if (process.runtime != nullptr && !wait_)
        gpu_.note(position_, !positions.empty() || asleep_at_position_, look.now);
    polls_.conclude({look.interval, seen.cpu, status.voluntary_switches, seen.samples}, look.now,
                    look.pace.window);
    if (polls_.works_under_locks()) seen.progress = ThreadSeen::Progress::call;
}

// On a crowded node, a thread that sleeps on a file again and again can be runnable at every look.
void ThreadWatch::follow_file_sleeps(const Look& look, const proc::ThreadStatus& status, ThreadSeen& seen) {
    const bool has_slept = sleeps_.growth(status.voluntary_switches) > 0;
    if (!wait_ || !wait_->call.call.is_on_file()) return;
    if (status.state != 'R') wait_->last_slept_elsewhere = !sleeps_on_a_file(look.kernel, pid_, tid_, status);
    seen.slept_on_a_file = has_slept && !wait_->last_slept_elsewhere && seen.cpu < look.interval / 10;
}

// A rank that yields at each poll also takes next to no time, but is on a core again and again.
void ThreadWatch::follow_turns_on_a_core(const Look& look, const proc::ThreadStatus& status,
                                         proc::Nanos cpu) {
    constexpr Millis longest_wait_for_a_turn = 200ms;
    const Queued from_now{look.now, {}, status.voluntary_switches, status.involuntary_switches};
    if (!wait_ || status.state != 'R' || !queued_ || queued_->sleeps != status.voluntary_switches) {
        queued_ = wait_ && status.state == 'R' ? std::optional(from_now) : std::nullopt;
        starves_ = false;
        return;
    }
    queued_->cpu += cpu;
    const Millis time = look.now - queued_->since;
    if (time < std::min<Millis>(look.pace.window, 1s)) return;
    const auto turns = static_cast<int64_t>(status.involuntary_switches - queued_->preemptions);
    starves_ = queued_->cpu < time / 100 && turns < time / longest_wait_for_a_turn;
    queued_ = from_now;
}

// A turn lasts from one look to the next, unless it has found the thread in MPI.
bool ThreadWatch::take_turn(bool is_foremost) {
    const bool keeps =
        is_foremost || wait_ || polls_.wants_wire() || polls_.only_polls() || gpu_.wants_wire();
    if (!ticket_.ask(keeps)) return false;
    if (!sampler_ || !ticket_.is_due_back()) return true;
    drop_probes();
    return ticket_.ask(false);
}

void ThreadWatch::drop_probes() {
    sampler_.reset();
    entries_.clear();
    polls_.disarm();
    gpu_ = {};
    if (wait_) wait_ = Wait{wait_->call};
    ticket_.give_up();
}

std::vector<Position> ThreadWatch::read_positions(const Look& look, const Process& process,
                                                  const proc::ThreadStatus& status, ThreadSeen& seen) {
    std::vector<Snapshot> snapshots = sampler_ ? sampler_->take() : std::vector<Snapshot>();
    seen.samples = snapshots.size();
    seen.copies = wait_ && wait_->copy.note(snapshots, process.maps);
    asleep_at_position_ &= !seen.ran && position_.place != Place::unknown;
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
    if (!lay_still || (asleep.guessed && seen.samples > 0)) {
        positions.pop_back();
        return positions;
    }
    // Samples tell what it did before it fell asleep, so it is read once more without them.
    asleep_at_position_ = seen.samples == 0;
    // A thread that does not run makes no progress, whatever its stack holds.
    if (asleep.place == Place::unknown && tid_ != pid_) asleep.place = Place::resting;
    if (asleep.place == Place::application) asleep.place = Place::resting;
    calls_nearby_ = asleep.calls_nearby;
    std::erase_if(calls_nearby_, [&](uint64_t address) { return !process.holds_code_at(address); });
    return positions;
}

void ThreadWatch::follow(const Position& position, const Look& look, ThreadSeen& seen) {
    could_call_mpi_ |= position.could_call_mpi;
    was_in_group_ |= position.in_rpc || (position.in_group_code() && position.is_interpreted);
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
    if (wait_) end_wait(look.now, seen);

    position_ = position;
    idles_in_openmp_ &= position.place == Place::openmp;
    polls_.note_sample(position, look.now);
    if (!communicates(position) || polls_.is_poll(position)) return;
    entries_.clear();
    polls_.disarm();
    gpu_ = {};
    wait_ = Wait{position};
    called_back_ = position.place == Place::callback;
    held_since_ = look.now;
    if (position.call.is_progress())
        note_call(position.call, seen);  // for all that is known, it has just begun
}

bool ThreadWatch::has_tripped() const {
    const auto fired = std::mem_fn(&Tripwire::fired);
    return std::ranges::any_of(entries_, fired) ||
           (wait_ && !wait_->call.call.finalizes() && std::ranges::any_of(wait_->wires, fired));
}

void ThreadWatch::check_wires(Millis now, ThreadSeen& seen) {
    polls_.check_wire(now);
    for (const auto& wire : entries_)
        if (wire->fired()) {
            seen.tripped = true;
            return note_progress({}, wire->address, seen);
        }
    if (!wait_ || std::ranges::none_of(wait_->wires, std::mem_fn(&Tripwire::fired))) return;
    seen.tripped = !wait_->call.call.finalizes();
    end_wait(now, seen);
}

void ThreadWatch::end_wait(Millis now, ThreadSeen& seen) {
    if (wait_->call.call.is_progress()) return note_progress(wait_->call.call, wait_->call.reentry, seen);
    // A lock that was waited for has been let go by another rank.
    if (wait_->confirmed) return note_progress(wait_->call.call, 0, seen);
    polls_.note_prompt_lock(wait_->call, now);
    wait_.reset();
}

void ThreadWatch::note_progress(const Call& call, uint64_t address, ThreadSeen& seen) {
    note_call(call, seen);
    if (address != 0) seen.landmark = Landmark{pid_, tid_, address};
    if (wait_) position_ = {};
    wait_.reset();
    entries_.clear();
}

void ThreadWatch::arm_wait(Kernel& kernel, std::string& doubt) {
    // The second wire catches a thread that leaves by longjmp or an exception and comes back.
    for (const uint64_t address : {wait_->call.return_address, wait_->call.reentry}) {
        auto wire = address != 0 ? kernel.arm_tripwire(tid_, address) : nullptr;
        if (!wire) break;
        wait_->wires.push_back(std::move(wire));
    }
    if (wait_->wires.empty()) note_refusal(no_breakpoint, doubt);
}

// With more entry points than debug registers, the likeliest stay and the rest take turns.
void ThreadWatch::arm_entries(Kernel& kernel, const std::vector<uint64_t>& entry_points, std::string& doubt) {
    if (!polls_.wants_wire()) polls_.disarm();
    const size_t slots = Tripwire::per_thread - (polls_.wants_wire() ? 1 : 0) - (gpu_.wants_wire() ? 1 : 0);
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
    if (entries_.empty() && !entry_points.empty()) note_refusal(no_breakpoint, doubt);
    polls_.arm(kernel, tid_);
    gpu_.arm(kernel, tid_);
}

// The period follows the thread's CPU use, so one that mostly sleeps is sampled densely in the moments it
// runs.
void ThreadWatch::restart_sampler(const Look& look, ThreadSeen& seen) {
    const bool settled = wait_ ? wait_->confirmed : position_.place != Place::unknown;
    const bool few_do = !settled || (wait_ && !wait_->copy.may_move());
    const int samples = few_do ? 4 : Sampler::most_samples * 2 / 3;
    const proc::Nanos per_tick = seen.cpu * look.pace.tick.count() / std::max(look.interval, 1ms).count();
    const proc::Nanos period =
        std::clamp<proc::Nanos>(per_tick / samples, 16us, settled ? look.pace.tick : 200us);
    sampler_.reset();
    sampler_ = look.kernel.start_sampler(tid_, jittered(period), few_do ? samples : Sampler::most_samples);
    if (!sampler_) note_refusal("it cannot be sampled", seen.doubt);
}

Doing ThreadWatch::conclude(bool is_in_doubt) const {
    if (wait_) return wait_->confirmed || is_in_doubt ? Doing::waiting : Doing::unsettled;
    // One that runs while it queues for its turn counts as working.
    if (position_.place == Place::unknown)
        return !is_in_doubt && (sampler_ || !wants_probes_) ? Doing::unsettled : Doing::outside;
    return polls_.only_polls() ? Doing::polling : Doing::outside;
}

}  // namespace pmix_watch
