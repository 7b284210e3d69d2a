#include "progress/recorder_source.h"

#include <fmt/core.h>

#include "base/text.h"
#include "linux/arch/arch.h"
#include "pmix_watch/recording.h"

namespace pmix_watch {
namespace {

using trace::Absence;

constexpr Millis patience_with_recordings = 1s;
constexpr Millis shortest_interval = 20ms;
constexpr Millis rate_window = 10s;
// Looks are also samples of who waits. They thin out as the step ages, so that a short one has enough too.
constexpr unsigned looks_per_age = 100;
constexpr unsigned fewest_samples = 30;
constexpr size_t largest_maps = 16 << 20;

bool has_recorder(const Process& process) {
    return std::ranges::any_of(process.maps.code, [](const Mapping& mapping) {
        return base_name(mapping.path) == recording::library_name;
    });
}

UniqueFd shared_memory_of(const Kernel& kernel, pid_t pid) {
    const std::string maps = read_file(kernel.path(pid, "maps"), largest_maps);
    const size_t name = maps.find(fmt::format(" /memfd:{} (deleted)\n", recording::memory_name));
    if (name == std::string::npos) return {};
    const auto range =
        split(words(std::string_view(maps).substr(0, name).substr(maps.rfind('\n', name) + 1)).front(), '-');
    return mapped_file(kernel, pid,
                       {parse_number<uint64_t>(range.front(), 16).value_or(0),
                        parse_number<uint64_t>(range.back(), 16).value_or(0)});
}

bool is_paused(const Kernel& kernel, pid_t pid) {
    const auto status = kernel.thread_status(pid, pid);
    return (status && (status->state == 'T' || status->traced)) || kernel.is_frozen(pid);
}

// The worker's replies are hostile. Whatever they hold beyond these bounds, the judge takes for unknown.
bool is_within_bounds(const worker::Reading& reading) {
    const auto fits = [](const trace::Seat& seat) {
        return seat.latest.size() <= std::min<uint64_t>(recording::collectives_kept, seat.entered) &&
               seat.base > -(int64_t{1} << 62) && seat.base < int64_t{1} << 62;
    };
    return std::max({reading.activity.awaited.size(), reading.activity.posted.size(),
                     reading.last_calls.size()}) <= trace::most_operations &&
           reading.seats.size() <= recording::most_communicators && std::ranges::all_of(reading.seats, fits);
}

}  // namespace

void RecorderSource::find_recording(const LocalRank& rank) {
    Followed& followed = followed_[rank.entry.pid];
    const Process* program = rank.tree.program();
    if (!rank.is_live() || program == nullptr || program->image == followed.image) return;
    followed = {};
    if (!has_recorder(*program)) {
        followed.absence = arch::has_recorder ? Absence::not_loaded : Absence::not_built;
        return;
    }
    UniqueFd memory = shared_memory_of(context_.kernel, program->pid);
    if (memory && context_.kernel.is_debuggable_by(program->pid, context_.setup.user))
        followed = {std::move(memory), program->pid, program->image};
}

void RecorderSource::take(const worker::Pulse& pulse, const LocalRank& rank, Followed& followed) const {
    const Instant now = rank.entry.ending ? rank.entry.ending->at : context_.kernel.now();
    const worker::Pulse before = std::exchange(followed.pulse, pulse);
    const Clock::duration interval = now - std::exchange(followed.read_at, now);
    followed.absence = pulse.absence;
    if (!before.started) {
        followed.progressed_at = followed.moved_at = now;
        followed.first = followed.older = followed.newer = {now, pulse.calls};
        return;
    }
    const bool progressed = pulse.events != before.events, polled = pulse.polls != before.polls;
    if (progressed) followed.progressed_at = now;
    if (progressed || polled || pulse.nested != before.nested ||
        (rank.is_live() && now - followed.moved_at > context_.pace.tick &&
         is_paused(context_.kernel, followed.pid)))
        followed.moved_at = now;
    if (now - followed.newer.at > rate_window)
        followed.older = std::exchange(followed.newer, {now, pulse.calls});
    if (!rank.is_live() || (pulse.finalizing && !pulse.in_call)) return;
    ++followed.samples;
    followed.sampled += interval;
    if (pulse.in_call || (polled && !progressed)) followed.waiting += interval;
}

void RecorderSource::read_pulses() {
    std::erase_if(followed_, [this](const auto& one) { return !ranks_.contains(one.first); });
    bool any = false;
    for (auto& [pid, followed] : followed_) {
        if (!followed.memory) continue;
        any = true;
        if (followed.generation == worker_->generation()) continue;
        const auto added = worker_->call(worker::AddRecording{ranks_.at(pid).entry.rank},
                                         patience_with_recordings, followed.memory.get());
        if (!added) return;
        followed.generation = worker_->generation();
        if (!*added) followed.absence = Absence::damaged;
    }
    if (!any) return;
    for (const auto pulses = worker_->call(worker::ReadPulses{}, patience_with_recordings);
         auto& [pid, followed] : followed_) {
        const LocalRank& rank = ranks_.at(pid);
        if (pulses && followed.memory && pulses->contains(rank.entry.rank))
            take(pulses->at(rank.entry.rank), rank, followed);
    }
}

Instant RecorderSource::look() {
    for (const auto& [pid, rank] : ranks_) find_recording(rank);
    if (context_.kernel.now() < next_look_) return next_look_;
    read_pulses();
    const bool in_use = worker_->is_running() ||
                        std::ranges::any_of(ranks_, [](const auto& rank) { return rank.second.had_program; });
    const Millis interval = std::max(elapsed(context_.setup.started, context_.kernel.now()) / looks_per_age,
                                     std::max<Millis>(shortest_interval, Millis(ranks_.size())));
    if (in_use) return next_look_ = context_.kernel.now() + std::min(interval, context_.pace.tick);
    return Instant::max();
}

void RecorderSource::report_counts(const LocalRank& rank, const Followed& followed,
                                   trace::Trace& trace) const {
    const uint64_t calls = followed.pulse.calls;
    ++trace.recorded_ranks;
    trace.calls += calls;
    trace.ranks_by_calls[calls].insert(number(rank.entry.rank));
    const Checkpoint& since = rank.is_live() ? followed.older : followed.first;
    const std::chrono::duration<double, std::ratio<3600>> hours = followed.read_at - since.at;
    constexpr double highest_rate = 1e13;
    if (followed.read_at - since.at >= shortest_interval && calls > since.calls)
        trace.calls_per_hour += static_cast<uint64_t>(
            std::min(static_cast<double>(calls - since.calls) / hours.count(), highest_rate));
    if (followed.samples >= fewest_samples && followed.sampled > 0s)
        trace.ranks_by_waiting[static_cast<uint8_t>(100 * followed.waiting / followed.sampled)].merge(
            Members::of_rank(rank.entry.rank, context_.setup.node));
}

void RecorderSource::report_activity(const LocalRank& rank, const Followed& followed, trace::Trace& trace) {
    auto reading = worker_->call(worker::ReadRecording{rank.entry.rank}, patience_with_recordings)
                       .value_or(std::nullopt);
    if (!reading || reading->events != followed.pulse.events || !is_within_bounds(*reading)) return;
    trace::Activity& activity = reading->activity;
    const auto stat = rank.is_live() ? context_.kernel.stat(followed.pid) : std::nullopt;
    activity.has_other_threads =
        reading->thread_multiple && (!stat || stat->threads != reading->mpi_threads + 1);
    activity.may_be_woken = rank.seen && rank.seen->may_be_woken;
    activity.lasting = followed.read_at - followed.moved_at >= context_.setup.settings.timeout;

    trace.activities[activity].merge(Members::of_rank(rank.entry.rank, context_.setup.node));
    trace.last_calls[reading->last_calls].insert(number(rank.entry.rank));
    for (trace::Seat& seat : reading->seats) {
        seat.name = printable(seat.name, 64);
        trace.seats[seat].insert(number(rank.entry.rank));
    }
}

void RecorderSource::look_afresh(bool /*every_stack*/) {
    for (const auto& [pid, rank] : ranks_) find_recording(rank);
    surveyed_at_ = context_.kernel.now();
    read_pulses();
}

void RecorderSource::add_evidence(const LocalRank& rank, View& view) {
    const Followed& followed = followed_[rank.entry.pid];
    const Millis held_for = rank.entry.ending ? elapsed(rank.entry.ending->at, context_.kernel.now())
                            : rank.seen       ? rank.seen->at - rank.seen->standing.last_unheld
                                              : 0ms;
    view.trace.all_held_for = std::min(view.trace.all_held_for, held_for);
    if (followed.absence || (rank.stage != Stage::unconnected && !followed.memory))
        view.trace.unrecorded[followed.absence.value_or(Absence::not_seen)].merge(
            Members::of_rank(rank.entry.rank, context_.setup.node));
    if (followed.absence || !followed.pulse.started) return;

    report_counts(rank, followed, view.trace);
    if (rank.is_live() && followed.pulse.events > 0)
        view.clocks.since_progress =
            std::min(view.clocks.since_progress, elapsed(followed.progressed_at, surveyed_at_));
    // An old pulse could show a wait that has long ended.
    const bool is_fresh = worker_->is_running() && (!rank.is_live() || followed.read_at >= surveyed_at_);
    if (is_fresh && (!rank.is_live() || surveyed_at_ - followed.progressed_at >= context_.pace.tick))
        report_activity(rank, followed, view.trace);
}

}  // namespace pmix_watch
