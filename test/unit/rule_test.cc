// The rule, sentence by sentence.
#include "judge/rule.h"

#include <csignal>

#include "catch.h"
#include "dice.h"
#include "judge/deaths.h"
#include "judge/spawned.h"
#include "model/names.h"
#include "steps.h"

using namespace pmix_watch;
using Ranks = std::vector<Condition>;

namespace {

const Settings user_asked{.asked = true};
const Settings site_only{.on_by_default = true};
constexpr Millis a_year = 24h * 365;

// Such as "idle: kill".
std::string outcome(const View& step, const Settings& settings = user_asked) {
    const Ruling ruling = rule(step, settings);
    const std::string kind(ruling.stall ? name(ruling.stall->kind) : ruling.paused ? "paused" : "normal");
    return kind + (ruling.due == Due::kill ? ": kill" : ruling.due == Due::warning ? ": warn" : "");
}

std::string after(Millis age, const Ranks& ranks, const Settings& settings = user_asked) {
    return outcome(step_of(ranks, age), settings);
}

std::string_view phase(const Ranks& ranks) {
    return name(phase_of(step_of(ranks)));
}

const std::vector<Millis> times{1s, 1min, 10min, 11min, 1h, 61min, 12h, forever};

View any_step(Dice& dice) {
    const Ranks conditions{waiting(),
                           waiting("MPI_Finalize"),
                           waiting("MPI_Recv", Reason::open_ended),
                           polling(),
                           asleep(),
                           asleep(Stage::finalized),
                           computing(),
                           stopped(),
                           exited(0),
                           killed_by(SIGSEGV)};
    View step;
    for (size_t rank = 0, count = 1 + dice.below(3); rank < count; ++rank)
        step.merge(node_view(rank, conditions[dice.below(conditions.size())], times[dice.below(7)] + 1s));
    if (dice.one_in(4)) step.clocks.since_advance = times[dice.below(7)];
    return dice.one_in(4)
               ? with(step, fact::Restraint{Effect::six_timeouts, "ports carry traffic", StallKind::idle})
               : step;
}

}  // namespace

TEST_CASE("a deadlock is killed at the timeout, whoever asked") {
    for (const Settings& settings : {user_asked, site_only})
        for (const Ranks& ranks : {Ranks{waiting(), waiting()}, Ranks{waiting(), exited(0)}}) {
            CHECK(after(10min - 1ms, ranks, settings) == "deadlock");
            CHECK(after(10min, ranks, settings) == "deadlock: kill");
        }
}

TEST_CASE("an idle stall is killed at the timeout only if the user asked") {
    for (const Ranks& ranks : {Ranks{waiting(), asleep()}, Ranks{waiting(), stopped()}}) {
        CHECK(after(10min - 1ms, ranks) == "idle");
        CHECK(after(10min, ranks) == "idle: kill");
        CHECK(after(10min, ranks, site_only) == "idle: warn");
        CHECK(after(a_year, ranks, site_only) == "idle: warn");
    }
}

TEST_CASE("ranks whose children keep failing in MPI_Init are stalled from then on, unless another works") {
    const View one = with(step_of({computing(), computing()}, a_year), fact::InitsFail{}, 0, 1h);
    CHECK(outcome(one) == "normal");
    CHECK(outcome(with(one, fact::InitsFail{}, 1, 1h)) == "busy: kill");
    CHECK(outcome(with(step_of({computing()}, a_year), fact::InitsFail{}, 0, 1min)) == "busy");
}

TEST_CASE("a busy stall warns at the timeout, and is killed at six only if the user asked") {
    for (const Ranks& ranks : {Ranks{waiting(), asleep(), computing()}, Ranks{polling(), polling()}}) {
        CHECK(after(10min - 1ms, ranks) == "busy");
        CHECK(after(10min, ranks) == "busy: warn");
        CHECK(after(60min - 1ms, ranks) == "busy: warn");
        CHECK(after(60min, ranks) == "busy: kill");
        CHECK(after(a_year, ranks, site_only) == "busy: warn");
    }
}

TEST_CASE("only the current kind's limit can fire") {
    const Settings settings{.idle = 1min, .busy = forever, .asked = true};
    CHECK(after(1min, {waiting(), asleep()}, settings) == "idle: kill");
    CHECK(after(9min, {waiting(), waiting()}, settings) == "deadlock");
    CHECK(after(a_year, {waiting(), computing()}, settings) == "busy: warn");
    CHECK(after(a_year, {waiting(), asleep()}, {.idle = forever, .asked = true}) == "idle: warn");
}

TEST_CASE("a kind's clock counts only while that kind or a stiller one holds") {
    View slept_late = step_of({waiting(), asleep()}, 70min);
    slept_late.clocks.since_busy = 9min;
    const Ruling ruling = rule(slept_late, user_asked);
    CHECK(outcome(slept_late) == "idle: warn");
    CHECK(ruling.stall->duration == 9min);
    CHECK(ruling.stalled_for == 70min);
    CHECK(ruling.recheck <= 1min);

    View joined_late = step_of({waiting(), waiting()}, 70min);
    joined_late.clocks.since_alive = 9min;
    CHECK(outcome(joined_late) == "deadlock: warn");
}

TEST_CASE("a kill that is a moment away is not announced by a warning") {
    View step = step_of({waiting(), waiting()}, 10min);
    step.clocks.since_alive -= 1s;
    CHECK(outcome(step) == "deadlock");
    CHECK(rule(step, user_asked).recheck == 1s);
}

TEST_CASE("progress on any node clears the step") {
    CHECK(after(a_year, {waiting(), progressing()}) == "normal");
    View step = step_of({waiting(), waiting()}, a_year);
    step.merge(node_view(2, waiting(), 1s));
    CHECK(outcome(step) == "deadlock");
}

TEST_CASE("ranks that are left behind stall only if all of them are idle") {
    CHECK(after(10min, {exited(0), asleep()}) == "idle: kill");
    CHECK(after(10min, {waiting("MPI_Finalize"), asleep()}) == "idle: kill");
    CHECK(after(a_year, {exited(0), asleep(), computing()}) == "normal");
    CHECK(after(a_year, {exited(0), exited(0)}) == "normal");
}

TEST_CASE("a rank that sleeps after all have finalized gets six timeouts") {
    const Ranks ranks{asleep(Stage::finalized), exited(0)};
    CHECK(after(1h - 1ms, ranks) == "idle: warn");
    CHECK(after(1h, ranks) == "idle: kill");
    CHECK(after(1h, ranks, {.idle = 2h}) == "idle: warn");
}

TEST_CASE("no limit kills work that advances, and each counts anew from its end") {
    const Settings strict{.idle = 1min, .busy = 1min, .outside = 1min, .asked = true};
    for (const Ranks& ranks : {Ranks{waiting(), computing()}, Ranks{computing(), asleep()}}) {
        View step = with(step_of(ranks, a_year), fact::Advances{"writes restart.h5", 2 << 20}, 1);
        step.clocks.since_advance = 0ms;
        CHECK(outcome(step, strict) == "busy: warn");
        CHECK(rule(step, strict).advance == "Rank 1 writes restart.h5 at 2.0 MiB/s");
        step.clocks.since_advance = 1min - 1ms;
        CHECK(rule(step, strict).due != Due::kill);
        step.clocks.since_advance = 1min;
        CHECK(outcome(step, strict) == "busy: kill");
    }
}

TEST_CASE("wire-up through an srun that could be stopped is at most idle") {
    CHECK(outcome(with(step_of({in_init(), in_init()}), fact::ServerCanStop{}), site_only) == "idle: warn");
    CHECK(outcome(with(step_of({waiting(), waiting()}), fact::ServerCanStop{}), site_only) ==
          "deadlock: kill");
}

TEST_CASE("a stall that something outside could end is at most idle") {
    const Ranks server = {waiting("MPI_Comm_accept", Reason::open_ended), waiting()};
    CHECK(after(10min, server) == "idle: kill");
    CHECK(after(a_year, server, site_only) == "idle: warn");

    View step = with(step_of({waiting(), waiting()}), fact::CanConnectOut{});
    CHECK(outcome(step, site_only) == "deadlock: kill");
    step.connection_parity = 42;
    CHECK(outcome(step, site_only) == "idle: warn");
}

TEST_CASE("a paused step is left alone") {
    CHECK(after(a_year, {waiting(), paused(Reason::traced)}) == "paused");
    CHECK(after(a_year, {paused(Reason::suspended), paused(Reason::suspended)}) == "paused");
    CHECK(after(a_year, {stopped(), stopped(), exited(0)}) == "paused");
}

TEST_CASE("two states are normal, however low idle= and busy= are") {
    const Settings low{.idle = 1s, .busy = 1s, .on_by_default = true};
    for (const Ranks& ranks : {Ranks{waiting("MPI_Finalize"), computing()}, Ranks{computing(), asleep()}})
        for (const Settings& settings : {user_asked, low}) CHECK(after(a_year, ranks, settings) == "normal");
}

TEST_CASE("outside= is the limit of the two normal states, and of no other") {
    const Settings set{.busy = 1min, .outside = 3h, .asked = true};
    for (const Ranks& ranks : {Ranks{waiting("MPI_Finalize"), computing()}, Ranks{computing(), asleep()}}) {
        CHECK(after(3h - 1ms, ranks, set) == "busy: warn");
        CHECK(after(3h, ranks, set) == "busy: kill");
    }
    CHECK(after(3h, {asleep(), asleep()}, set) == "idle: kill");
    CHECK(after(a_year, {computing(Stage::finalized), exited(0)}, set) == "normal");
    CHECK(after(1h, {waiting(), asleep()}, {.outside = 1s}) == "idle: warn");
    CHECK(after(a_year, {asleep(), asleep()}, {.idle = 1s, .outside = forever}) == "idle: warn");
}

TEST_CASE("ranks that all sleep are warned of, and asleep= ends them with or without a runtime") {
    const Settings set{.idle = forever, .asleep = 30min};
    const Ranks plain{asleep(Stage::unconnected), asleep(Stage::unconnected)};
    CHECK(after(a_year, {asleep(), asleep()}, user_asked) == "idle: warn");
    CHECK(after(a_year, plain, user_asked) == "normal");
    for (const Ranks& ranks : {plain, Ranks{asleep(), asleep()}, Ranks{asleep(), exited(0)}}) {
        CHECK(after(30min - 1ms, ranks, set) == "idle: warn");
        CHECK(after(30min, ranks, set) == "idle: kill");
    }
    CHECK(after(a_year, {asleep(), computing()}, set) == "normal");
    CHECK(after(a_year, {asleep(), waiting()}, set) == "idle: warn");
}

TEST_CASE("a raised limit never kills in a normal state, and warns only the user who set it") {
    const Settings sites = resolve_settings("default=on idle=2h busy=12h", {""}).settings;
    const Settings users = resolve_settings("", {"idle=2h,busy=12h"}).settings;
    CHECK(after(a_year, {computing(), computing()}, sites) == "normal");
    CHECK(after(12h - 1ms, {computing(), computing()}, users) == "normal");
    CHECK(after(a_year, {computing(), computing()}, users) == "busy: warn");
    CHECK(after(2h, {asleep(), asleep()}, users) == "idle: warn");
}

TEST_CASE("raising a limit never kills a step that would have lived") {
    Dice dice(GENERATE(range(0U, 20U)));
    const auto any_limit = [&] {
        return dice.one_in(3) ? std::nullopt : std::optional(times[dice.below(times.size())]);
    };
    size_t kills = 0;
    for (int round = 0; round < 500; ++round) {
        const View step = any_step(dice);
        const Settings low{.timeout = times[dice.below(5)],
                           .idle = any_limit(),
                           .busy = any_limit(),
                           .outside = any_limit(),
                           .asleep = any_limit().value_or(forever),
                           .asked = dice.one_in(2)};
        Settings high = low;
        const Millis more = times[dice.below(7)];
        switch (dice.below(5)) {
            case 3: high.asleep = std::min(low.asleep + more, forever); break;
            case 0: high.idle = std::min(low.idle_limit() + more, forever); break;
            case 1: high.busy = std::min(low.busy_limit() + more, forever); break;
            case 2: high.outside = std::min(low.outside.value_or(forever) + more, forever); break;
            default: high.timeout += more;
        }
        if (rule(step, high).due != Due::kill) continue;
        ++kills;
        CAPTURE(option_for(low), option_for(high), round);
        CHECK(rule(step, low).due == Due::kill);
    }
    CHECK(kills > 20);
}

TEST_CASE("typing a default changes nothing") {
    Dice dice(GENERATE(range(0U, 5U)));
    const bool user_asks = GENERATE(false, true);
    const std::vector<std::string> defaults{user_asks ? "idle=10m" : "idle=never",
                                            user_asks ? "busy=1h" : "busy=never",
                                            "outside=never",
                                            "asleep=never",
                                            "requeues=2",
                                            "nccl=warn"};
    const auto typed = [&](const std::string& text) {
        return resolve_settings("default=on",
                                user_asks ? std::vector<std::string>{"on," + text} : std::vector{text});
    };
    const Settings plain = resolve_settings("default=on", user_asks ? std::vector<std::string>{"on"}
                                                                    : std::vector<std::string>())
                               .settings;
    for (int round = 0; round < 500; ++round) {
        const View step = any_step(dice);
        const std::string& text = defaults[dice.below(defaults.size())];
        CAPTURE(text, round);
        REQUIRE(typed(text).user_errors.empty());
        CHECK(typed(text).settings.asked == plain.asked);
        CHECK(outcome(step, typed(text).settings) == outcome(step, plain));
    }
}

TEST_CASE("a step that never uses MPI, and a script around a launch, are never judged") {
    const Settings set{.idle = 1s, .busy = 1s, .asked = true};
    CHECK(after(a_year, {asleep(Stage::unconnected), exited(0, Stage::unconnected)}, set) == "normal");
    CHECK(after(a_year, {computing(Stage::unconnected)}, set) == "normal");
    CHECK(outcome(with(step_of({waiting()}), fact::HostsLauncher{}), set) == "normal");
}

TEST_CASE("doubt turns a kill into a warning that names what is missing") {
    View step = step_of({waiting(), waiting()});
    std::string named;
    SECTION("a silent node") {
        step.missing.insert("n7");
        named = "n7 did not answer";
    }
    SECTION("an unreadable rank") {
        step.merge(node_view(2, unreadable(waiting()), 1h));
        named = "rank 2 on n3 cannot be read: it is not dumpable";
    }
    SECTION("a rank that nobody has") {
        step.rank_count = 3;
        named = "only 2 of 3 ranks";
    }
    SECTION("an unwatched part") {
        step = with(step, fact::unwatched("a daemon runs outside Slurm"), 1);
        named = "on n2, a daemon runs outside Slurm";
    }
    const Ruling ruling = rule(step, user_asked);
    CHECK(outcome(step) == "deadlock: warn");
    CHECK_FALSE(ruling.stall->limit_reached);
    CHECK_THAT(join(ruling.doubts, "\n"), Contains(named));
}

TEST_CASE("ranks that cannot be read get a warning and no more") {
    CHECK(after(a_year, {unreadable(asleep()), unreadable(asleep())}) == "idle: warn");
    CHECK(after(a_year, {unreadable(computing()), unreadable(computing())}) == "busy: warn");
}

TEST_CASE("action=warn is ruled on like a kill") {
    CHECK(after(10min, {waiting()}, {.action = OnStall::warn}) == "deadlock: kill");
}

TEST_CASE("a stall may be acted on 10% or 2 s late") {
    CHECK(tolerance(1s) == 2s);
    CHECK(tolerance(10min) == 1min);
}

TEST_CASE("the phase is that of the ranks that lag") {
    CHECK(phase({}) == "launch");
    CHECK(phase({in_init(), asleep(Stage::unconnected)}) == "wireup");
    CHECK(phase({waiting("PMIx_Fence"), asleep(Stage::unconnected)}) == "wireup");
    CHECK(phase({waiting(), waiting("MPI_Finalize")}) == "run");
    CHECK(phase({killed_by(SIGSEGV), asleep()}) == "run");
    CHECK(phase({waiting("MPI_Finalize"), asleep()}) == "finalize");
    CHECK(phase({exited(0), asleep()}) == "finalize");
    CHECK(phase({exited(0), asleep(Stage::finalized)}) == "exit");
}

TEST_CASE("ranks that came and went unseen count as gone only if a node vouches for it") {
    View step = step_of({in_init(), in_init()});
    step.rank_count = 4;
    account_for_unseen_ranks(step);
    CHECK(outcome(step) == "deadlock: warn");

    step.add(fact::RanksUnseen{}, Members::of_node("n2", 1h));
    View incomplete = step;
    incomplete.missing.insert("n3");
    account_for_unseen_ranks(incomplete);
    CHECK(incomplete.groups.size() == 1);

    account_for_unseen_ranks(step);
    CHECK(outcome(step) == "deadlock: kill");
    CHECK(step.groups.begin()->second.ranks.text() == "2-3");
}

TEST_CASE("the verdict at the end tells failure from cancellation") {
    const auto verdict = [](const Ranks& ranks, bool from_outside = false) {
        return name(verdict_at_end(step_of(ranks), from_outside));
    };
    CHECK(verdict({exited(0), exited(0)}) == "healthy");
    CHECK(verdict({exited(0), waiting()}) == "unknown");
    CHECK(verdict({exited(0), exited(1)}) == "failed");
    CHECK(verdict({exited(0), killed_by(SIGKILL)}) == "failed");
    CHECK(verdict({killed_by(SIGSEGV), killed_by(SIGKILL)}) == "failed");
    CHECK(verdict({killed_by(SIGTERM), killed_by(SIGTERM)}) == "cancelled");
    CHECK(verdict({exited(128 + SIGTERM), killed_by(SIGKILL)}) == "cancelled");
    CHECK(verdict({exited(1), exited(1)}, true) == "cancelled");
}

TEST_CASE("another thread holds a stall open only where its message could end it") {
    const auto kind_with_thread_in = [](const std::string& call) {
        Condition with_thread = waiting(call, Reason::open_ended);
        with_thread.thread = "logger";
        View step = step_of({waiting("MPI_Finalize"), with_thread});
        step.clocks.since_sleeper = 0ms;
        const Ruling ruling = rule(step, {});
        return std::pair(ruling.stall.value_or(Stall()).kind, ruling.due);
    };
    CHECK(kind_with_thread_in("MPI_Recv") == std::pair(StallKind::idle, Due::warning));
    CHECK(kind_with_thread_in("MPI_Barrier") == std::pair(StallKind::deadlock, Due::kill));

    // It may make the broadcast that the other rank waits in.
    Condition with_thread = waiting("MPI_Barrier", Reason::open_ended);
    with_thread.thread = "reader";
    CHECK(outcome(step_of({waiting("MPI_Bcast"), with_thread}), site_only) == "idle: warn");
}

TEST_CASE("a deadlock counts from when the last thread that could have ended it went to rest") {
    View step = step_of({waiting("MPI_Recv"), waiting("MPI_Recv")});
    step.clocks.since_sleeper = 1min;
    CHECK(rule(step, {}).stall.value_or(Stall()).duration == 1min);
}
