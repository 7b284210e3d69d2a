// A rank's state, sign by sign.
#include "judge/rank_state.h"

#include "catch.h"
#include "model/names.h"

using namespace pmix_watch;
using namespace std::chrono_literals;

namespace {

constexpr Millis lingering = 1s;
constexpr RankSigns::Wait in_a_call{2s}, in_a_callback{2s, true};
constexpr RankSigns::Poll in_a_poll{2s, 9s};

RankStanding after(const RankSigns& seen) {
    return next_standing(RankStanding::at_start(0s), seen, 10s, lingering);
}

std::string state_after(const RankSigns& seen) {
    return std::string(name(after(seen).state)) + ' ' + std::string(name(after(seen).reason));
}

}  // namespace

TEST_CASE("a rank waits only if nothing else goes on in it") {
    CHECK(state_after({.wait = in_a_call}) == "waiting none");
    CHECK(state_after({.wait = in_a_call, .may_be_woken = true}) == "waiting open_ended");
    CHECK(state_after({.wait = in_a_call, .computes = true}) == "busy other_thread");
    CHECK(state_after({.wait = in_a_call, .data_moves = true}) == "busy data_moves");
    CHECK(state_after({.wait = in_a_call, .does_io = true}) == "busy data_moves");
    CHECK(state_after({.wait = in_a_call, .in_file_system = true}) == "busy file_system");
    CHECK(state_after({.wait = in_a_call, .dumping_core = true}) == "busy dumping_core");
    CHECK(state_after({.wait = in_a_call, .unsettled = true}) == "busy none");
    CHECK(state_after({.wait = in_a_call, .poll = in_a_poll}) == "polling none");
}

TEST_CASE("a callback is the application's own time") {
    CHECK(state_after({.wait = in_a_callback}) == "idle callback");
    CHECK(state_after({.wait = in_a_callback, .computes = true}) == "busy callback");
}

TEST_CASE("outside MPI a rank is busy or idle, whatever the network does") {
    CHECK(state_after({}) == "idle none");
    CHECK(state_after({.data_moves = true}) == "idle none");
    CHECK(state_after({.computes = true}) == "busy none");
    CHECK(state_after({.does_io = true}) == "busy none");
}

TEST_CASE("a stopped rank is idle, unless another of its processes works") {
    CHECK(state_after({.wait = in_a_call, .stopped = true, .unsettled = true}) == "idle stopped");
    CHECK(state_after({.computes = true, .stopped = true}) == "idle stopped");
    CHECK(state_after({.computes = true, .can_run = true, .stopped = true}) == "busy none");
    CHECK(state_after({.computes = true, .traced = true}) == "paused traced");
}

TEST_CASE("a burst of work lingers in the state, and not in the clocks") {
    const RankStanding worked = after({.computes = true});
    const RankStanding soon = next_standing(worked, {}, 10s + lingering, lingering);
    CHECK(soon.state == RankState::busy);
    CHECK(soon.last_busy == 10s);
    CHECK(next_standing(soon, {}, 10s + lingering + 1ms, lingering).state == RankState::idle);
}

TEST_CASE("each clock stops for its own kind of stillness") {
    const auto clocks = [](const RankSigns& seen) {
        const RankStanding rank = after(seen);
        return std::vector<Millis>{rank.since, rank.last_busy, rank.last_alive, rank.last_unheld};
    };
    CHECK(clocks({.wait = in_a_call}) == std::vector<Millis>{2s, 0s, 0s, 0s});
    CHECK(clocks({.wait = in_a_call, .may_be_woken = true}) == std::vector<Millis>{2s, 0s, 10s, 10s});
    CHECK(clocks({.poll = in_a_poll}) == std::vector<Millis>{2s, 9s, 10s, 0s});
    CHECK(clocks({}) == std::vector<Millis>{10s, 0s, 10s, 10s});
    CHECK(clocks({.computes = true}) == std::vector<Millis>{0s, 10s, 10s, 10s});
}
