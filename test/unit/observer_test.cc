// What the observer makes of a node, from its /proc, its probes and the passing of time.
#include "catch.h"
#include "fake_node.h"
#include "judge/query.h"
#include "judge/rule.h"
#include "model/names.h"

using namespace pmix_watch;
using namespace std::chrono_literals;

namespace {

using Doing = FakeNode::Thread::Doing;

// Such as "0-1 waiting MPI_Allreduce; 2 idle".
std::string states_in(const View& view) {
    std::vector<std::string> groups;
    for (const auto& [rank, members] : view.groups) {
        groups.push_back(members.ranks.text() + ' ' + std::string(name(rank.state)));
        if (rank.reason != Reason::none) groups.back() += ' ' + std::string(name(rank.reason));
        if (!rank.call.empty()) groups.back() += ' ' + rank.call;
    }
    std::sort(groups.begin(), groups.end());
    return join(groups, "; ");
}

}  // namespace

TEST_CASE("one rank that progresses clears its node, and the others are left alone") {
    FakeNode node;
    node.add_rank(Doing::looping);
    node.add_rank(Doing::asleep);
    node.run(2s);
    const size_t samplers = node.samplers_started;
    const View view = node.run(30s);
    CHECK(states_in(view) == "0-1 busy progressing");
    CHECK(view.clocks.since_progress == 0ms);
    CHECK(node.samplers_started == samplers);
}

TEST_CASE("a rank that spins in a call that never returns is waiting, from when it stopped") {
    FakeNode node;
    FakeNode::Thread& first = node.add_rank(Doing::looping);
    const bool computes = GENERATE(false, true);
    node.add_rank(computes ? Doing::computing : Doing::asleep);
    node.run(20s);
    first.doing = Doing::spinning_in_mpi;
    const View view = node.run(10s);
    CHECK(states_in(view) == std::string("0 waiting MPI_Allreduce; 1 ") + (computes ? "busy" : "idle"));
    CHECK(view.clocks.since_progress > 9s);
    CHECK(view.clocks.since_progress <= 10s);
    CHECK(any_rank(view,
                   [](const Condition& rank) { return !rank.stack.empty() && rank.stack[0].line == 40; }));
    CHECK(rule(view, node.settings).due == (computes ? Due::warning : Due::kill));

    first.doing = Doing::looping;
    CHECK(node.run(1s).clocks.since_progress == 0ms);
}

TEST_CASE("time in a frozen cgroup does not count") {
    FakeNode node;
    node.add_rank(Doing::spinning_in_mpi);
    node.put("/proc/100/cgroup", "0::/job\n");
    node.run(3s);
    node.put("/sys/fs/cgroup/job/cgroup.events", "frozen 1\n");
    CHECK(states_in(node.run(30s)) == "0 paused suspended");
    node.put("/sys/fs/cgroup/job/cgroup.events", "frozen 0\n");
    CHECK(node.run(1s).clocks.since_progress < 5s);
}

TEST_CASE("the wait starts afresh after a debugger") {
    FakeNode node;
    node.add_rank(Doing::spinning_in_mpi);
    FakeNode::Thread& debugged = node.add_rank(Doing::asleep);
    node.run(7s);
    debugged.traced = true;
    CHECK(states_in(node.run(10s)) == "0 waiting MPI_Allreduce; 1 paused traced");
    debugged.traced = false;
    CHECK(node.run(2s).clocks.since_progress < 3s);
}

TEST_CASE("a rank that cannot be probed or read is in doubt, which bars the kill") {
    FakeNode node;
    node.add_rank(Doing::spinning_in_mpi);
    const bool lacks_breakpoints = GENERATE(false, true);
    (lacks_breakpoints ? node.refuses_breakpoints : node.worker_fails) = true;
    const Ruling ruling = rule(node.run(60s), node.settings);
    CHECK(ruling.due == Due::warning);
    REQUIRE(ruling.doubts.size() == 1);
    CHECK_THAT(ruling.doubts[0],
               Contains(lacks_breakpoints ? "no hardware breakpoint" : "cannot be unwound"));
}
