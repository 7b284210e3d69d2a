#include "judge/rule.h"

#include <fmt/core.h>

#include <algorithm>

#include "judge/deaths.h"
#include "judge/query.h"
#include "judge/traced.h"
#include "runtime/mpi/calls.h"

namespace pmix_watch {
namespace {

bool any_in(const View& step, RankState state) {
    return any_rank(step, [=](const Condition& rank) { return rank.state == state; });
}

// A signal that stops every rank looks, on each node, just like one that stops a single rank.
bool is_paused(const View& step) {
    const bool all_stopped = any_rank(step, is_live) && !any_rank(step, [](const Condition& rank) {
                                 return is_live(rank) && rank.reason != Reason::stopped;
                             });
    return all_stopped || any_in(step, RankState::paused);
}

// Only where all wait at one place in one collective is no call missing that another thread could make.
bool threads_could_help(const View& step) {
    const Condition* first = nullptr;
    for (const auto& [rank, members] : step.groups) {
        if (!is_live(rank) || (is_held(rank) && finalizes(rank.call))) continue;
        if (!is_held(rank) || !is_collective(rank.call)) return true;
        if (first == nullptr) first = &rank;
        if (rank.call != first->call || rank.stack != first->stack) return true;
    }
    return false;
}

// Somebody may have stopped the srun, as with Ctrl-Z. Ranks need it to wire up, and some to finalize.
bool waits_for_stoppable_server(const View& step) {
    if (!has_fact<fact::ServerCanStop>(step) || trains(step)) return false;
    const bool all_finalize =
        !any_rank(step, [](const Condition& rank) { return is_live(rank) && !finalizes(rank.call); });
    return phase_of(step) == Phase::wireup || (all_finalize && has_fact<fact::AwaitsServer>(step));
}

bool could_end_from_outside(const View& step) {
    const auto is_open = [helps = threads_could_help(step)](const Condition& rank) {
        return rank.reason == Reason::open_ended && (helps || rank.thread.empty());
    };
    return any_rank(step, is_open) || members_elsewhere(step) > 0 || waits_for_stoppable_server(step) ||
           (has_fact<fact::CanConnectOut>(step) && step.connection_parity != 0);
}

// What could be at work unseen, so that a stall of this kind is given more time. Empty if nothing.
std::string reason_to_wait(StallKind kind, const View& step) {
    if (const Members near = witnesses<fact::PortTraffic>(step); !near.empty() && kind != StallKind::busy)
        return fmt::format("the RDMA ports of {} carry traffic, which may be the step's",
                           Who::of(near, 8).nodes);
    if (kind == StallKind::idle && has_finished(step))
        return "no rank waits for this one, which may be at a last task such as an upload";
    if (kind != StallKind::deadlock) return "";
    for (const auto& [device, ranks] : facts_about<fact::DeviceOpen>(step))
        return fmt::format("{} is open on {}, and its work cannot be seen", device.path,
                           Who::of(ranks, 8).nodes);
    if (const auto threads = facts_about<fact::LibraryThread>(step);
        !threads.empty() && threads_could_help(step))
        return fmt::format("the thread \"{}\" sleeps in a library that could call the program back",
                           threads.front().first.name);
    return "";
}

StallKind kind_of(const View& step) {
    if (any_in(step, RankState::busy) || any_in(step, RankState::polling)) return StallKind::busy;
    const bool idle =
        any_in(step, RankState::idle) || could_end_from_outside(step) || !any_rank(step, is_live);
    return idle ? StallKind::idle : StallKind::deadlock;
}

Millis limit_in(const View& step, StallKind kind, const Settings& settings) {
    Millis limit = limit_of(kind, settings);
    if (!step.groups.empty() && !any_rank(step, std::not_fn(is_joining)))
        limit = std::max(limit, std::min(timeouts_for_the_unseen * settings.timeout, time_to_dial_again));
    return reason_to_wait(kind, step).empty() ? limit
                                              : std::max(limit, timeouts_for_the_unseen * settings.timeout);
}

// For how long the step has been at least as still as `kind`. Work that advances is `busy`.
Millis stillness(StallKind kind, const View& step) {
    const Clocks& clocks = step.clocks;
    if (kind == StallKind::busy) return clocks.since_progress;
    const Millis idle = std::min(clocks.since_progress, clocks.since_busy);
    if (kind == StallKind::idle) return idle;
    return std::min({idle, clocks.since_alive, threads_could_help(step) ? clocks.since_sleeper : forever});
}

// A rank that cannot be read may be spinning or asleep in MPI. That is worth a warning, and doubt bars the
// kill.
bool is_or_may_be_held(const Condition& rank) {
    if (rank.doubt.empty()) return is_held(rank);
    return is_held(rank) || rank.state == RankState::busy ||
           (rank.state == RankState::idle && rank.stage == Stage::connected);
}

std::optional<Millis> ranks_held_for(const View& step) {
    const Members held = ranks_where(step, is_or_may_be_held);
    if (held.empty()) return std::nullopt;
    const Members in_the_run = ranks_where(
        step, [](const Condition& rank) { return is_or_may_be_held(rank) && !finalizes(rank.call); });
    if (in_the_run.count > 0 &&
        (in_the_run.truncated || !in_the_run.ranks.without(witnesses<fact::ScriptPolls>(step).ranks).empty()))
        return held.age();
    // Waiting for ranks that still work is normal in MPI_Finalize, and in a script's task farm.
    if (any_in(step, RankState::busy)) return std::nullopt;
    return std::min(held.age(), in_the_run.count > 0 ? step.clocks.since_work : step.clocks.since_busy);
}

std::optional<Millis> left_behind_for(const View& step) {
    if (any_rank(step, [](const Condition& rank) { return is_live(rank) && rank.state != RankState::idle; }))
        return std::nullopt;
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

// Not every PMI server hangs up on a rank that finalizes.
bool may_have_finalized(const Members& ranks, const View& step) {
    return has_fact<fact::MpiLibrary>(step) && has_fact<fact::NoTransport>(step) &&
           ranks.ranks.without(witnesses<fact::NoTransport>(step).ranks).empty();
}

// Between init and finalize, some rank is neither waiting nor polling. That alone is normal.
bool runs_outside_mpi(const View& step) {
    const Members outside = ranks_where(step, [](const Condition& rank) {
        return is_live(rank) && !is_held(rank) && rank.stage == Stage::connected;
    });
    return outside.count > 0 && !may_have_finalized(outside, step);
}

struct Stillness {
    Millis age{};
    bool is_outside = false;
};

std::optional<Stillness> stalled_for(const View& step, StallKind kind, const Settings& settings) {
    if (has_fact<fact::HostsLauncher>(step)) return std::nullopt;
    if (!any_rank(step, is_live)) {
        const auto age = launcher_stuck_for(step);
        return age ? std::optional(Stillness{*age}) : std::nullopt;
    }
    if (!uses_mpi(step)) return std::nullopt;

    std::optional<Millis> age = ranks_held_for(step);
    if (!age) age = left_behind_for(step);
    if (!age) age = inits_failing_for(step);
    // Whoever they waited for will never finish without them, however busy it is.
    if (const Members gave_up = ranks_where(step, failed_waiting); !age && !gave_up.empty())
        age = gave_up.age();
    if (age) return Stillness{std::min(*age, step.clocks.since_progress)};

    // A user whose own limit passes here expects a kill, and must learn why none comes.
    const bool own_limit_passed =
        (kind == StallKind::busy ? settings.busy_is_users : settings.idle_is_users) &&
        stillness(kind, step) >= limit_of(kind, settings);
    const bool counts = settings.outside.value_or(forever) != forever || own_limit_passed;
    return counts && runs_outside_mpi(step) ? std::optional(Stillness{step.clocks.since_progress, true})
                                            : std::nullopt;
}

std::string rate_text(uint64_t bytes_per_second) {
    const double kib = static_cast<double>(bytes_per_second) / 1024;
    return kib < 1024 ? fmt::format("{:.0f} KiB/s", kib) : fmt::format("{:.1f} MiB/s", kib / 1024);
}

Due what_is_due(const Ruling& ruling, const Settings& settings) {
    if (ruling.clock >= ruling.limit) return ruling.doubts.empty() ? Due::kill : Due::warning;
    // A kind's clock starts a moment after the stall's. That must not make two messages of one.
    const bool kill_is_imminent =
        ruling.limit <= settings.timeout && ruling.limit - ruling.clock < tolerance(settings.timeout) / 2;
    return ruling.stalled_for >= settings.timeout && !kill_is_imminent ? Due::warning : Due::nothing;
}

// No clock runs faster than time, so the nearest limit bounds how soon anything can fall due.
Millis recheck_after(const View& step, const Ruling& ruling, const Settings& settings) {
    const Millis age = ruling.stall ? ruling.stalled_for : stillness(StallKind::idle, step);
    Millis soonest = settings.shortest_limit();
    if (age < settings.timeout) soonest = std::min(soonest, settings.timeout - age);
    if (ruling.is_outside)
        return std::max<Millis>(
            ruling.clock < ruling.limit ? std::min(soonest, ruling.limit - ruling.clock) : soonest, 50ms);
    for (const StallKind kind : {StallKind::deadlock, StallKind::idle, StallKind::busy}) {
        const Millis limit = limit_in(step, kind, settings);
        const Millis clock = std::min({age, stillness(kind, step), step.clocks.since_advance});
        if (clock < limit)
            soonest = std::min(soonest, limit - clock);
        else if (ruling.stall && ruling.stall->kind != kind)
            soonest =
                std::min(soonest, tolerance(limit) / 2);  // due as soon as the stall is of this kind again
    }
    return std::max<Millis>(soonest, ruling.paused ? tolerance(settings.shortest_limit()) / 2 : 50ms);
}

}  // namespace

std::vector<std::string> doubts_about(const View& step) {
    std::vector<std::string> doubts;
    if (!step.missing.empty()) doubts.push_back(step.missing.text() + " did not answer");
    std::map<std::string, Members> unreadable;
    for (const auto& [condition, members] : step.groups)
        if (!condition.doubt.empty()) unreadable[condition.doubt].merge(members);
    for (const auto& [why, members] : unreadable) {
        const Who who = Who::of(members, 8);
        doubts.push_back(fmt::format("rank{} {} on {} cannot be read: {}", who.count == 1 ? "" : "s",
                                     who.ranks, who.nodes, why));
    }
    for (const auto& [fact, members] : facts_about<fact::Unwatched>(step))
        doubts.push_back(fmt::format("on {}, {}", members.nodes.text(), fact.why));
    if (const Members stuck = witnesses<fact::Uninterruptible>(step); !stuck.empty())
        doubts.push_back(fmt::format(
            "a rank on {} is in uninterruptible sleep, where a kill would fail and drain the node",
            Who::of(stuck, 8).nodes));
    if (has_fact<fact::OutputBlocked>(step))
        doubts.emplace_back(
            "nothing reads the step's output, and a kill would cut that short without an error");
    if (has_fact<fact::SrunPending>(step))
        doubts.emplace_back("the step of the launcher's daemons has not started");
    if (const Members late = witnesses<fact::TasksPending>(step); !late.empty())
        doubts.push_back("not all tasks have started on " + Who::of(late, 8).nodes);
    if (const uint64_t seen = ranks_accounted_for(step); doubts.empty() && seen < step.rank_count)
        doubts.push_back(fmt::format("only {} of {} ranks were found", seen, step.rank_count));
    return doubts;
}

std::string describe_advance(const View& step) {
    const auto all = facts_about<fact::Advances>(step);
    if (all.empty()) return "A rank reads or writes new data";
    const auto& [fastest, who] =
        *std::ranges::max_element(all, {}, [](const auto& one) { return one.first.bytes_per_second; });
    return fmt::format("Rank {} {} at {}", who.eldest ? number(who.eldest->rank) : 0, fastest.deed,
                       rate_text(fastest.bytes_per_second));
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

bool has_finished(const View& step) {
    if (!any_rank(step, is_live)) return false;
    // Nothing shows that a trainer has left its group, whose threads may stay. That its peers ended well
    // does.
    const bool peers_are_done =
        trains(step) && any_rank(step, exited_cleanly) && !any_rank(step, [](const Condition& rank) {
            return is_live(rank) ? !rank.call.empty() : rank.exit && rank.exit->failed();
        });
    return peers_are_done || phase_of(step) == Phase::exit;
}

Ruling rule(const View& step, const Settings& settings) {
    if (const auto proven = with_vain_polling_as_waiting(step)) return rule(*proven, settings);
    Ruling ruling;
    ruling.paused = is_paused(step);
    ruling.is_spared = !settings.kills_on_gpus && has_fact<fact::TrainsOnGpu>(step);
    const StallKind kind = kind_of(step);
    const bool progressing = any_rank(step, is_progressing);
    if (const auto still = ruling.paused || progressing ? std::nullopt : stalled_for(step, kind, settings)) {
        Stall stall{kind, phase_of(step),
                    still->is_outside ? still->age : std::min(still->age, stillness(kind, step))};
        ruling.stalled_for = still->age;
        ruling.clock = std::min(stall.duration, step.clocks.since_advance);
        if (advances(step, settings)) ruling.advance = describe_advance(step);
        ruling.is_outside = still->is_outside;
        ruling.limit =
            still->is_outside ? settings.outside.value_or(forever) : limit_in(step, kind, settings);
        if (!still->is_outside && ruling.limit != limit_of(kind, settings))
            ruling.reason_to_wait = reason_to_wait(kind, step);
        ruling.doubts = doubts_about(step);
        ruling.due = what_is_due(ruling, settings);
        stall.limit_reached = ruling.due == Due::kill;
        ruling.stall = stall;
    }
    ruling.recheck = recheck_after(step, ruling, settings);
    return ruling;
}

Phase phase_of(const View& step) {
    if (step.groups.empty() || has_fact<fact::SrunPending>(step) ||
        (has_fact<fact::DaemonExit>(step) && has_fact<fact::RanksUnseen>(step)))
        return Phase::launch;
    const auto any_live = [&](const ConditionTest& test) {
        return any_rank(step, [&](const Condition& rank) { return is_live(rank) && test(rank); });
    };
    if (any_live([](const Condition& rank) { return initializes(rank.call); })) return Phase::wireup;
    // A plain PMI or PMIx client's init returns at once; its wire-up is the first fence.
    if (any_live([](const Condition& rank) { return rank.call.starts_with("PMI"); }) &&
        any_rank(step, [](const Condition& rank) { return rank.stage == Stage::unconnected; }))
        return Phase::wireup;
    if (any_live([](const Condition& rank) { return !rank.call.empty() && !finalizes(rank.call); }))
        return Phase::run;
    if (!any_live([](const Condition& rank) { return rank.stage != Stage::finalized || !rank.call.empty(); }))
        return Phase::exit;
    const bool some_finished = any_rank(step, [](const Condition& rank) {
        return finalizes(rank.call) || (rank.exit ? !rank.exit->failed() : rank.stage == Stage::finalized);
    });
    if (!some_finished) return Phase::run;
    const bool all_outside = !any_live([](const Condition& rank) { return !rank.call.empty(); });
    return all_outside && may_have_finalized(ranks_where(step, is_live), step) ? Phase::exit
                                                                               : Phase::finalize;
}

void account_for_unseen_ranks(View& step) {
    Members unseen = witnesses<fact::RanksUnseen>(step);
    const uint64_t seen = ranks_accounted_for(step);
    if (unseen.empty() || seen >= step.rank_count || !step.missing.empty() ||
        has_fact<fact::Unwatched>(step) || has_fact<fact::SrunPending>(step))
        return;
    const Members known = ranks_where(step, [](const Condition&) { return true; });
    if (!known.truncated)
        unseen.ranks = RangeSet(0, static_cast<uint32_t>(step.rank_count - 1)).without(known.ranks);
    unseen.count = std::max(step.rank_count - seen, unseen.ranks.size());
    unseen.truncated = known.truncated;
    if (unseen.eldest && !unseen.ranks.empty())
        unseen.eldest->rank = Rank{unseen.ranks.ranges().front().first};
    step.add(Condition{.state = RankState::gone, .reason = Reason::unseen, .exit = Exit{}}, unseen);
}

}  // namespace pmix_watch
