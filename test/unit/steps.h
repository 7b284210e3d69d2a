// Builds step views in the design's words. Rank R runs on node n(R+1).
#pragma once

#include <string>
#include <vector>

#include "model/view.h"
#include "runtime/runtimes.h"

namespace pmix_watch {

using namespace std::chrono_literals;

inline std::string node_of(size_t rank) {
    return "n" + std::to_string(rank + 1);
}
inline Members member(size_t rank, Millis age = {}) {
    return Members::of_rank(static_cast<Rank>(rank), node_of(rank), age);
}

inline Condition waiting(const std::string& call = "MPI_Allreduce", Reason reason = Reason::none) {
    return {
        .state = RankState::waiting, .stage = Stage::connected, .reason = reason, .call = call_named(call)};
}
inline Condition in_init() {
    return {.state = RankState::waiting, .stage = Stage::connected, .call = call_named("MPI_Init")};
}
inline Condition polling() {
    return {.state = RankState::polling, .stage = Stage::connected, .call = call_named("MPI_Test")};
}
inline Condition asleep(Stage stage = Stage::connected) {
    return {.state = RankState::idle, .stage = stage};
}
inline Condition computing(Stage stage = Stage::connected) {
    return {.state = RankState::busy, .stage = stage};
}
inline Condition progressing() {
    return {.state = RankState::busy, .stage = Stage::connected, .reason = Reason::progressing};
}
inline Condition stopped() {
    return {.state = RankState::idle, .stage = Stage::connected, .reason = Reason::stopped};
}
inline Condition paused(Reason reason) {
    return {.state = RankState::paused, .stage = Stage::connected, .reason = reason};
}
inline Condition exited(int code, Stage stage = Stage::finalized) {
    return {.state = RankState::gone, .stage = stage, .exit = Exit{Exit::Kind::code, code}};
}
inline Condition killed_by(int signal) {
    return {.state = RankState::gone, .stage = Stage::connected, .exit = Exit{Exit::Kind::signal, signal}};
}
inline Condition unreadable(Condition condition) {
    condition.doubt = "it is not dumpable";
    return condition;
}

// The view of one rank's node, where the rank has been in its condition for `age`.
inline View node_view(size_t rank, const Condition& condition, Millis age) {
    View view{.nodes = NodeSet(node_of(rank)), .rank_count = rank + 1};
    view.add(condition, member(rank, age));
    view.wireup.connected = condition.stage == Stage::unconnected ? 0 : 1;
    const bool busy = condition.state == RankState::busy || condition.state == RankState::polling;
    const bool alive = busy || condition.state == RankState::idle;
    view.clocks = {age, busy ? 0ms : age, alive ? 0ms : age};
    return view;
}

inline View step_of(const std::vector<Condition>& ranks, Millis age = 1h) {
    View step;
    for (size_t rank = 0; rank < ranks.size(); ++rank) step.merge(node_view(rank, ranks[rank], age));
    return step;
}

// Adds what the node of `rank` saw.
inline View with(View step, const Fact& fact, size_t rank = 0, Millis age = 1h) {
    step.add(fact, member(rank, age));
    return step;
}

}  // namespace pmix_watch
