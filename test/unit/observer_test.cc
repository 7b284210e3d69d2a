// What the observer makes of a node, from its /proc, its probes and the passing of time.
#include <sys/syscall.h>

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
        if (!rank.call.empty()) groups.back() += ' ' + rank.call.name;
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

TEST_CASE("a list of sockets that cannot be read is a doubt, until it can") {
    FakeNode node;
    node.add_rank(Doing::spinning_in_mpi);
    node.sockets.reset();
    const Ruling ruling = rule(node.run(20s), node.settings);
    CHECK(ruling.due == Due::warning);
    CHECK(ruling.doubts == std::vector<std::string>{"on n1, the TCP sockets cannot be listed"});

    node.sockets.emplace();
    CHECK(rule(node.run(1s), node.settings).due == Due::kill);
}

TEST_CASE("a rank has finalized when its socket has left the list, and not when the list is lost") {
    FakeNode node;
    node.add_rank(Doing::asleep);
    node.roster.ranks[0].pmi = {};
    node.roster.ranks[0].server_port = 5000;
    std::filesystem::create_directories(node.path("/proc/100/fd"));
    std::filesystem::create_symlink("socket:[7]", node.path("/proc/100/fd/3"));
    node.sockets = {{TcpSocket::State::established, {"127.0.0.1", 6000}, {"127.0.0.1", 5000}, 7, 0, 1000}};
    const auto stage_after = [&](Millis time) { return node.run(time).groups.begin()->first.stage; };
    REQUIRE(stage_after(5s) == Stage::connected);

    node.sockets.reset();
    CHECK(stage_after(20s) == Stage::connected);
    node.sockets.emplace();
    CHECK(stage_after(1s) == Stage::finalized);
}

TEST_CASE("time in a frozen cgroup does not count") {
    FakeNode node;
    node.add_rank(Doing::spinning_in_mpi);
    node.put("/proc/self/mountinfo", "30 20 0:26 / /mnt/groups rw - cgroup2 none rw\n");
    node.put("/proc/100/cgroup", "0::/job\n");
    node.run(3s);
    node.put("/mnt/groups/job/cgroup.events", "frozen 1\n");
    CHECK(states_in(node.run(30s)) == "0 paused suspended");
    node.put("/mnt/groups/job/cgroup.events", "frozen 0\n");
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
    const View view = node.run(60s);
    CHECK(states_in(view) == (lacks_breakpoints ? "0 waiting MPI_Allreduce" : "0 busy"));
    const Ruling ruling = rule(view, node.settings);
    CHECK(ruling.due == Due::warning);
    REQUIRE(ruling.doubts.size() == 1);
    CHECK_THAT(ruling.doubts[0],
               Contains(lacks_breakpoints ? "no hardware breakpoint" : "cannot be unwound"));
}

TEST_CASE("a thread that exits before its tripwire is set raises no doubt") {
    FakeNode node;
    node.add_rank(GENERATE(Doing::spinning_in_mpi, Doing::computing));
    node.refuses_breakpoints = true;
    node.breakpoint_error = ESRCH;
    CHECK_FALSE(any_rank(node.run(5s), [](const Condition& rank) { return !rank.doubt.empty(); }));
}

TEST_CASE("a process that the user cannot debug is a doubt, unless that is because it exits") {
    FakeNode node;
    FakeNode::Thread& thread = node.add_rank(Doing::computing);
    thread.is_anothers = true;
    thread.exits = GENERATE(false, true);
    const View view = node.run(5s);
    CHECK(any_rank(view, [](const Condition& rank) { return contains(rank.doubt, "not dumpable"); }) ==
          !thread.exits);
}

TEST_CASE("a library is seen though loading it left the process's size as it was") {
    FakeNode node;
    FakeNode::Thread& thread = node.add_rank(Doing::spinning_in_mpi);
    ProcessTree tree(100);
    const auto look = [&](int times, int faults) {
        for (int done = 0; done < times; ++done) {
            thread.page_faults += faults;
            node.sleep(200ms);
            tree.refresh(node, {getuid(), 1});
        }
        return tree.processes().at(0).holds_code_at(0x8000);
    };
    const auto [looks_before, looks_after] = GENERATE(std::pair(1, 1), std::pair(100, 15));
    REQUIRE(!look(looks_before, 1));
    node.more_maps = "8000-9000 r-xp 0 fe:01 9 /lib/mca_coll_tuned.so\n";
    look(1, 1);
    CHECK(look(looks_after, 0));
}

TEST_CASE("a lasting wait in state D, or in Lustre's I, bars the kill and names its file") {
    FakeNode node;
    node.add_rank(Doing::spinning_in_mpi);
    FakeNode::Thread& writer = node.add_rank(Doing::asleep);
    writer.sleep_state = GENERATE('D', 'I');
    writer.call = fmt::format("{} 0x7 0x0 0x0 0x0 0x0 0x0", SYS_fsync);
    node.put("/proc/101/fdinfo/7", "pos:\t0\nmnt_id:\t42\n");
    node.put("/proc/101/mountinfo", "42 1 0:50 / /scratch rw - lustre 10.0.0.1@o2ib:/fs rw\n");
    std::filesystem::create_directory(node.path("/proc/101/fd"));
    std::filesystem::create_symlink("/scratch/out.h5", node.path("/proc/101/fd/7"));

    const View view = node.run(60s);
    CHECK(states_in(view) == "0 waiting MPI_Allreduce; 1 busy file_system");
    CHECK(view.facts.contains(fact::Uninterruptible{"/scratch/out.h5", "/scratch"}));
    CHECK(rule(view, node.settings).due == Due::warning);
    writer.sleep_state = 'S';
    CHECK(rule(node.run(1s), node.settings).due == Due::kill);
}

TEST_CASE("a rank that keeps sleeping in MPI's file calls is at work, though it is runnable at every look") {
    const std::string call = GENERATE("MPI_File_write_at_all", "MPI_Allreduce");
    const auto [sleeps, share] = GENERATE(std::pair(1, 1), std::pair(0, 1), std::pair(1, 100));
    FakeNode node;
    node.mpi_call = call;
    FakeNode::Thread& thread = node.add_rank(Doing::spinning_in_mpi);
    thread.share_of_core = share;
    node.each_moment = [&thread, more = sleeps] { thread.sleeps += more; };

    const bool writes = call != "MPI_Allreduce" && sleeps > 0 && share < 10;
    CHECK(states_in(node.run(20s)) == (writes ? "0 busy file_system " : "0 waiting ") + call);
}

TEST_CASE("a lack that has a known cause is told by that cause") {
    FakeNode node;
    node.add_rank(Doing::spinning_in_mpi);
    const bool is_essential = GENERATE(false, true);
    node.lacks = {{"reading memory", "denied", is_essential ? "" : "trace does not work", "Yama"}};
    const Ruling ruling = rule(node.run(10s), node.settings);
    CHECK(ruling.doubts ==
          std::vector<std::string>(is_essential, "rank 0 on n1 cannot be read: Yama forbids reading memory"));
    CHECK(ruling.due == (is_essential ? Due::warning : Due::kill));
}

namespace {

// One rank that waits in MPI with a device mapped. Only the site watches it.
struct NodeWithDevice {
    explicit NodeWithDevice(const std::string& device) {
        node.settings.asked = false;
        if (!device.empty()) node.more_maps = "8000-9000 rw-s 0 00:05 9 " + device + '\n';
        node.add_rank(Doing::spinning_in_mpi);
    }

    void count_in(const std::string& file, uint64_t each_look, const std::string& suffix = "") {
        node.each_moment = [=, this] { node.put(file, std::to_string(total += each_look) + suffix + '\n'); };
    }

    // After how many whole timeouts the kill is due, or 0 if it is not after eight.
    int timeouts_until_kill() {
        node.run(1s);
        for (int count = 1; count <= 8; ++count)
            if (rule(node.run(node.settings.timeout), node.settings).due == Due::kill) return count;
        return 0;
    }

    FakeNode node;
    uint64_t total = 0;
};

const std::string uverbs = "/dev/infiniband/uverbs0", first_port = "/sys/class/infiniband/x/ports/1/";

}  // namespace

TEST_CASE("a rank's own RDMA traffic defers a deadlock for as long as it lasts") {
    NodeWithDevice rdma(uverbs);
    // The thread that made the second pair has ended, and the third is another job's.
    rdma.node.pairs = {{{0, 1}, 100, 5}, {{0, 2}, 0, 5, true, 0xffff00}, {{0, 3}, 999, 6, true}};
    const size_t moving = GENERATE(1, 2);
    rdma.node.each_moment = [&] {
        rdma.node.pairs[moving].sent = (rdma.node.pairs[moving].sent + 2048) & 0xffffff;
    };
    CHECK(rdma.timeouts_until_kill() == (moving == 1 ? 0 : 1));
}

TEST_CASE(
    "traffic that may be anybody's defers a deadlock by six timeouts, if the rank has the device open") {
    const auto [device, file, suffix] = GENERATE(table<std::string, std::string, std::string>(
        {{uverbs, first_port + "counters/port_xmit_data", ""},
         {uverbs, first_port + "hw_counters/rdma_read_bytes", ""},
         {uverbs, first_port + "hw_counters/sent_pkts", ""},
         {uverbs, "/sys/class/infiniband/x/hw_counters/ip4OutOctets", ""},
         {"/dev/cxi0", "/sys/class/cxi/cxi0/device/telemetry/hni_sts_tx_ok_octets", "@17.5"}}));
    const bool is_open = GENERATE(false, true), moves = GENERATE(false, true);
    CAPTURE(file, is_open, moves);
    NodeWithDevice rdma(is_open ? device : "");
    rdma.node.settings.timeout = 2s;
    rdma.count_in(file, moves ? 10'000'000 : 0, suffix);
    CHECK(rdma.timeouts_until_kill() == (is_open && moves ? 6 : 1));
}

TEST_CASE("a deadlock waits six timeouts beside a device whose work nothing counts, whatever its name") {
    for (const std::string& device :
         std::vector<std::string>{uverbs, "/dev/nvidiactl", "/dev/some_new_fabric0"})
        CHECK(NodeWithDevice(device).timeouts_until_kill() == 6);
    CHECK(NodeWithDevice("/dev/hugepages/heap").timeouts_until_kill() == 1);
}

TEST_CASE("a node that cannot be looked at for as long as the timeout is warned of") {
    FakeNode node;
    node.add_rank(Doing::looping);
    const auto ruling_after = [&](Millis blind_for) {
        return rule(view_of_roster(node.roster, "n1", node.now(), blind_for), node.settings);
    };
    CHECK(ruling_after(0s).due == Due::nothing);
    CHECK(ruling_after(1h).due == Due::warning);
    CHECK(ruling_after(1h).doubts ==
          std::vector<std::string>{"rank 0 on n1 cannot be read: reading /proc hangs"});
}

TEST_CASE("an inspection that does not answer during a stall is told") {
    FakeNode node;
    node.add_rank(Doing::spinning_in_mpi);
    node.worker_fails = GENERATE(false, true);
    CHECK(has_fact<fact::Unchecked>(node.run(10s)) == node.worker_fails);
}
