// A record through a launch's life: stalls come, are told once, and pass or end it.
#include "record/history.h"

#include <csignal>

#include "catch.h"
#include "steps.h"

using namespace pmix_watch;

namespace {

const Settings warn_only{.action = OnStall::warn, .asked = true};

History after_a_warning() {
    History history({}, warn_only, {});
    const View stalled = step_of({waiting(), asleep()});
    history.note_stall(stalled, rule(stalled, warn_only));
    return history;
}

bool has_passed_in(const View& step) {
    return after_a_warning().has_passed(step, rule(step, warn_only));
}

}  // namespace

TEST_CASE("a stall is told once") {
    const Ruling ruling = rule(step_of({waiting(), asleep()}), warn_only);
    CHECK(History({}, warn_only, {}).is_news(ruling));
    CHECK_FALSE(after_a_warning().is_news(ruling));
}

TEST_CASE("a stall passes by progress, and not by a pause or by being cancelled") {
    CHECK(has_passed_in(step_of({progressing(), progressing()}, 0ms)));
    CHECK(has_passed_in(step_of({waiting(), asleep()}, 1s)));
    CHECK_FALSE(has_passed_in(step_of({waiting(), asleep()}, 2h)));
    CHECK_FALSE(has_passed_in(step_of({waiting(), paused(Reason::traced)}, 0ms)));
    Condition helped = waiting();
    std::tie(helped.state, helped.reason) = std::pair(RankState::busy, Reason::other_thread);
    CHECK_FALSE(has_passed_in(step_of({helped, asleep()}, 2h)));
    CHECK_FALSE(has_passed_in(step_of({waiting(), killed_by(SIGTERM)}, 0ms)));
    CHECK_FALSE(has_passed_in(step_of({killed_by(SIGTERM), killed_by(SIGTERM)}, 0ms)));
}

TEST_CASE("a cancelled step keeps its stall, and one that ends well files it as past") {
    History history = after_a_warning();
    const bool cancelled = GENERATE(false, true);
    history.note_end(step_of(std::vector(2, cancelled ? killed_by(SIGTERM) : exited(0)), 0ms), cancelled, {});

    CHECK(history.record().verdict == (cancelled ? Verdict::cancelled : Verdict::degraded));
    CHECK(history.record().suspects.ranks == (cancelled ? "1" : ""));
    CHECK(history.record().past_stall_count == (cancelled ? 0 : 1));
}

TEST_CASE("a death that follows a stall is not its cause, unless the suspect dies") {
    History history = after_a_warning();
    const size_t dying = GENERATE(0, 1);
    View step = node_view(dying, killed_by(SIGALRM), 5s);
    step.merge(node_view(1 - dying, killed_by(SIGKILL), 0ms));
    history.note_end(step, false, {});

    CHECK(history.record().verdict == Verdict::failed);
    CHECK(history.record().suspects.ranks == "1");
    CHECK(history.record().findings.at(0).code == (dying == 0 ? "rank_absent" : "rank_exited"));
}

TEST_CASE("a rank that had left before a stall is the cause of the failure that ends it") {
    History history({}, warn_only, {});
    const Condition left = exited(0, Stage::connected);
    const View stalled = step_of({waiting(), computing(), left});
    history.note_stall(stalled, rule(stalled, warn_only));
    REQUIRE(history.record().suspects.ranks == "1");
    View step = node_view(2, left, 2s);
    for (const size_t rank : {0, 1}) step.merge(node_view(rank, killed_by(SIGKILL), 0ms));
    history.note_end(step, false, {});

    CHECK(history.record().suspects.ranks == "2");
}

TEST_CASE("a rank that dies in a stall stays a consequence at each later look") {
    History history = after_a_warning();
    const View later = step_of({killed_by(SIGALRM), asleep()});
    for (int look = 0; look < 3; ++look) history.note_stall(later, rule(later, warn_only));

    CHECK(history.record().suspects.ranks == "1");
}

TEST_CASE("a stall that seems to pass just before a cancel was ended by it") {
    History history = after_a_warning();
    const bool cancelled = GENERATE(false, true);
    const Millis later = GENERATE(Millis(10s), Millis(11s));
    history.note_passing({});
    history.note_end(step_of(std::vector(2, cancelled ? killed_by(SIGTERM) : exited(0)), 0ms), cancelled,
                     Instant() + later);

    const bool held_to_the_end = cancelled && later == 10s;
    CHECK(history.record().verdict == (cancelled ? Verdict::cancelled : Verdict::degraded));
    CHECK(history.record().stall.has_value() == held_to_the_end);
    CHECK(history.record().suspects.ranks == (held_to_the_end ? "1" : ""));
    CHECK(history.record().past_stall_count == (held_to_the_end ? 0 : 1));
}

TEST_CASE("a stall is not recorded too short, whatever the survey after it finds") {
    History history({}, warn_only, {});
    const View stalled = step_of({waiting(), asleep()}, 10min), ended = step_of({exited(0), exited(0)}, 0ms);
    history.note_lasting(rule(stalled, warn_only), {});
    history.note_stall(stalled, rule(stalled, warn_only));
    const bool begins_anew = GENERATE(false, true);
    const Instant next_survey = Instant() + 10min;
    history.note_lasting(rule(begins_anew ? step_of({waiting(), asleep()}, 1min) : ended, warn_only),
                         next_survey);
    history.note_end(ended, false, next_survey);

    CHECK(history.record().longest_passed.value_or(StallLengths()).idle == (begins_anew ? 19min : 20min));
}

TEST_CASE("a record keeps the last 16 stalls, and counts them all") {
    History history({}, warn_only, {});
    const View stalled = step_of({waiting(), asleep()});
    for (int stall = 0; stall < 17; ++stall) {
        history.note_stall(stalled, rule(stalled, warn_only));
        history.note_passing({});
    }
    CHECK(history.record().past_stalls.size() == 16);
    CHECK(history.record().past_stall_count == 17);
}
