// The parts follow those of "Stalls" in docs/dev/rule.md. Its later sections are restraints.cc.
#include "judge/rule.h"

#include <fmt/core.h>

#include <algorithm>

#include "judge/deaths.h"
#include "judge/query.h"
#include "judge/traced.h"

namespace pmix_watch {
namespace {

bool any_in(const View& step, RankState state) {
    return any_rank(step, [=](const Condition& rank) { return rank.state == state; });
}

bool any_has(const Restraints& restraints, Effect effect) {
    return std::ranges::count(restraints, effect, &fact::Restraint::effect) > 0;
}

// When a launch stalls.

// A signal that stops every rank looks, on each node, just like one that stops a single rank.
bool is_paused(const View& step) {
    const bool all_stopped = any_rank(step, is_live) && !any_rank(step, [](const Condition& rank) {
                                 return is_live(rank) && rank.reason != Reason::stopped;
                             });
    return all_stopped || any_in(step, RankState::paused);
}

// A rank that cannot be read may be spinning or asleep in MPI. That is worth a warning, and doubt bars the
// kill.
bool is_or_may_be_held(const Condition& rank) {
    // A framework's own threads and connections never rest. That makes a trainer's wait busy, and must not
    // hide it.
    if (rank.call.is_of_group() && (rank.reason == Reason::other_thread || rank.reason == Reason::data_moves))
        return true;
    if (rank.doubt.empty()) return is_held(rank);
    return is_held(rank) || rank.state == RankState::busy ||
           (rank.state == RankState::idle && rank.stage == Stage::connected);
}

std::optional<Millis> ranks_held_for(const View& step) {
    const Members held = ranks_where(step, is_or_may_be_held);
    if (held.empty()) return std::nullopt;
    const Members in_the_run = ranks_where(
        step, [](const Condition& rank) { return is_or_may_be_held(rank) && !rank.call.finalizes(); });
    if (in_the_run.count > 0 &&
        (in_the_run.truncated || !in_the_run.ranks.without(witnesses<fact::ScriptPolls>(step).ranks).empty()))
        return held.age();
    // Waiting for ranks that still work is normal in MPI_Finalize, and in a script's task farm.
    if (any_in(step, RankState::busy)) return std::nullopt;
    return std::min(held.age(), in_the_run.count > 0 ? step.clocks.since_work : step.clocks.since_busy);
}

std::optional<Millis> left_behind_for(const View& step) {
    if (!all_sleep(step)) return std::nullopt;
    if (any_rank(step, [](const Condition& rank) { return is_live(rank) && rank.stage == Stage::finalized; }))
        return step.clocks.since_busy;
    const Members gone = ranks_where(step, std::not_fn(is_live));
    if (gone.empty()) return std::nullopt;
    return std::min(gone.age(), step.clocks.since_busy);
}

// No rank waits in MPI, but none will come back to it either.
std::optional<Millis> inits_failing_for(const View& step) {
    const Members failing = witnesses<fact::InitsFail>(step);
    return failing.count >= ranks_where(step, is_live).count ? std::optional(failing.age()) : std::nullopt;
}

// With no rank alive, only a launcher can be left: one that waits for its step or for something outside, or
// fails to end after a failure.
std::optional<Millis> launcher_stuck_for(const View& step) {
    if (const Members pending = witnesses<fact::SrunPending>(step); !pending.empty()) return pending.age();
    if (const Members blocked = witnesses<fact::LauncherBlocked>(step);
        !blocked.empty() && step.groups.empty())
        return blocked.age();
    Members failed = witnesses<fact::DaemonExit>(step);
    if (const auto death = first_death(step)) failed.merge(death->who);
    if (failed.empty() || !step.missing.empty()) return std::nullopt;
    return std::min(failed.age(), step.clocks.since_progress);
}

std::optional<Millis> stalled_for(const View& step) {
    if (!any_rank(step, is_live)) return launcher_stuck_for(step);
    if (!uses_mpi(step)) return std::nullopt;
    std::optional<Millis> age = ranks_held_for(step);
    if (!age) age = left_behind_for(step);
    if (!age) age = inits_failing_for(step);
    // A collective on a GPU shows only in that the driver does not return.
    if (const Members waiters = witnesses<fact::AwaitsGpu>(step); !age && !waiters.empty())
        age = waiters.age();
    // Whoever they waited for will never finish without them, however busy it is.
    if (const Members gave_up = ranks_where(step, failed_waiting); !age && !gave_up.empty())
        age = gave_up.age();
    return age ? std::optional(std::min(*age, step.clocks.since_progress)) : std::nullopt;
}

// Its kind, and the clock of each kind.

StallKind kind_of(const View& step, const Restraints& restraints) {
    if (any_in(step, RankState::busy) || any_in(step, RankState::polling)) return StallKind::busy;
    const bool idle = any_in(step, RankState::idle) || any_has(restraints, Effect::at_most_idle) ||
                      !any_rank(step, is_live);
    return idle ? StallKind::idle : StallKind::deadlock;
}

// For how long the step has been at least as still as `kind`. Work that advances is `busy`.
Millis stillness(StallKind kind, const View& step) {
    const Clocks& clocks = step.clocks;
    if (kind == StallKind::busy) return clocks.since_progress;
    const Millis idle = std::min(clocks.since_progress, clocks.since_busy);
    if (kind == StallKind::idle) return idle;
    return std::min({idle, clocks.since_alive, is_call_missing(step) ? clocks.since_sleeper : forever});
}

// Its limit.

// With the reason, where that is longer than its setting. The widest restraint is the one that is told.
std::pair<Millis, std::string> limit_under(const Restraints& restraints, StallKind kind,
                                           const Settings& settings) {
    Millis limit = limit_of(kind, settings);
    std::string reason;
    for (const StallKind up_to : {StallKind::busy, StallKind::idle, StallKind::deadlock})
        for (const fact::Restraint& one : restraints) {
            const Millis time = std::min(timeouts_for_the_unseen * settings.timeout, one.most_time);
            if (one.effect != Effect::six_timeouts || one.up_to != up_to || kind > up_to) continue;
            if (time > limit_of(kind, settings) && reason.empty()) reason = one.why;
            limit = std::max(limit, time);
        }
    return {limit, reason};
}

bool is_outside_in_the_run(const View& step) {
    const Members outside = ranks_where(step, [](const Condition& rank) {
        return is_live(rank) && !is_held(rank) && rank.stage == Stage::connected;
    });
    return outside.count > 0 && !may_have_finalized(outside, step);
}

// Between init and finalize, some rank is neither waiting nor polling. That alone is normal, and counts only
// under outside=. A user whose own limit passes here expects a kill, and must learn why none comes.
bool counts_as_outside(const View& step, StallKind kind, const Settings& settings) {
    const bool own_limit_passed =
        (kind == StallKind::busy ? settings.busy_is_users : settings.idle_is_users) &&
        stillness(kind, step) >= limit_of(kind, settings);
    return (settings.outside.value_or(forever) != forever || own_limit_passed) && is_outside_in_the_run(step);
}

// Where every rank sleeps, asleep= is the limit unless another comes sooner.
void apply_asleep(const View& step, const Settings& settings, Ruling& ruling) {
    const Millis slept = stillness(StallKind::idle, step), clock = std::min(slept, step.clocks.since_advance);
    const bool stalls_anyway = ruling.stall && !ruling.is_outside;
    if (settings.asleep == forever
            ? stalls_anyway || ruling.limit != forever || !is_outside_in_the_run(step)
            : ruling.limit != forever && ruling.limit - ruling.clock <= settings.asleep - clock)
        return;
    ruling.is_asleep = true;
    ruling.is_outside = !stalls_anyway;
    ruling.stall = {StallKind::idle, phase_of(step), slept};
    ruling.stalled_for = stalls_anyway ? std::max(ruling.stalled_for, slept) : slept;
    ruling.clock = clock;
    ruling.limit = settings.asleep;
    ruling.reason_to_wait.clear();
}

// What is due, and when to ask again.

Due what_is_due(const Ruling& ruling, const Settings& settings) {
    if (ruling.clock >= ruling.limit) return ruling.doubts.empty() ? Due::kill : Due::warning;
    // A kind's clock starts a moment after the stall's. That must not make two messages of one.
    const bool kill_is_imminent =
        ruling.limit <= settings.timeout && ruling.limit - ruling.clock < tolerance(settings.timeout) / 2;
    return ruling.stalled_for >= settings.timeout && !kill_is_imminent ? Due::warning : Due::nothing;
}

// No clock runs faster than time, so the nearest limit bounds how soon anything can fall due.
Millis recheck_after(const View& step, const Restraints& restraints, const Ruling& ruling,
                     const Settings& settings) {
    const Millis age = ruling.stall ? ruling.stalled_for : stillness(StallKind::idle, step);
    Millis soonest = settings.shortest_limit();
    if (age < settings.timeout) soonest = std::min(soonest, settings.timeout - age);
    if (ruling.clock < ruling.limit) soonest = std::min(soonest, ruling.limit - ruling.clock);
    if (ruling.is_outside) return std::max<Millis>(soonest, 50ms);
    for (const StallKind kind : {StallKind::deadlock, StallKind::idle, StallKind::busy}) {
        const Millis limit = limit_under(restraints, kind, settings).first;
        const Millis clock = std::min({age, stillness(kind, step), step.clocks.since_advance});
        if (clock < limit)
            soonest = std::min(soonest, limit - clock);
        else if (ruling.stall && ruling.stall->kind != kind)
            soonest =
                std::min(soonest, tolerance(limit) / 2);  // due as soon as the stall is of this kind again
    }
    return std::max<Millis>(soonest, ruling.paused ? tolerance(settings.shortest_limit()) / 2 : 50ms);
}

std::string rate_text(uint64_t bytes_per_second) {
    const double kib = static_cast<double>(bytes_per_second) / 1024;
    return kib < 1024 ? fmt::format("{:.0f} KiB/s", kib) : fmt::format("{:.1f} MiB/s", kib / 1024);
}

}  // namespace

Ruling rule(const View& step, const Settings& settings) {
    if (const auto proven = with_vain_polling_as_waiting(step)) return rule(*proven, settings);
    const Restraints restraints = restraints_on(step);
    const StallKind kind = kind_of(step, restraints);
    Ruling ruling{.paused = is_paused(step),
                  .is_spared = !settings.kills_on_gpus && any_has(restraints, Effect::untrusted),
                  .barred_by = what_bars_kills(step)};
    const bool can_stall =
        !ruling.paused && !any_rank(step, is_progressing) && !has_fact<fact::HostsLauncher>(step);
    const auto age = can_stall ? stalled_for(step) : std::nullopt;
    ruling.is_outside = can_stall && !age && counts_as_outside(step, kind, settings);
    if (age || ruling.is_outside) {
        ruling.stalled_for = age.value_or(step.clocks.since_progress);
        ruling.stall = {kind, phase_of(step),
                        age ? std::min(*age, stillness(kind, step)) : ruling.stalled_for};
        ruling.clock = std::min(ruling.stall->duration, step.clocks.since_advance);
        ruling.limit = settings.outside.value_or(forever);
        if (age) std::tie(ruling.limit, ruling.reason_to_wait) = limit_under(restraints, kind, settings);
    }
    if (can_stall && all_sleep(step)) apply_asleep(step, settings, ruling);
    if (ruling.stall) {
        if (advances(step, settings)) ruling.advance = describe_advance(step);
        ruling.doubts = doubts_about(step);
        ruling.due = what_is_due(ruling, settings);
        ruling.stall->limit_reached = ruling.due == Due::kill;
    }
    ruling.recheck = recheck_after(step, restraints, ruling, settings);
    return ruling;
}

Millis limit_of(StallKind kind, const Settings& settings) {
    if (kind == StallKind::deadlock) return settings.timeout;
    return kind == StallKind::idle ? settings.idle_limit() : settings.busy_limit();
}

Millis tolerance(Millis limit) {
    return std::max<Millis>(limit / 10, 2s);
}

bool advances(const View& step, const Settings& settings) {
    return step.clocks.since_advance <= tolerance(settings.shortest_limit()) / 2;
}

std::string describe_advance(const View& step) {
    const auto all = facts_about<fact::Advances>(step);
    if (all.empty()) return "A rank reads or writes new data";
    const auto& [fastest, who] =
        *std::ranges::max_element(all, {}, [](const auto& one) { return one.first.bytes_per_second; });
    return fmt::format("Rank {} {} at {}", who.eldest ? number(who.eldest->rank) : 0, fastest.deed,
                       rate_text(fastest.bytes_per_second));
}

}  // namespace pmix_watch
