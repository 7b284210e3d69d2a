// The limits of docs/dev/security.md that no other test reaches, each at its edge.
#include <sys/wait.h>
#include <unistd.h>

#include <csignal>
#include <deque>
#include <filesystem>
#include <future>

#include "act/hook.h"
#include "catch.h"
#include "fake_node.h"
#include "process/process.h"
#include "simulated_step.h"
#include "steps.h"
#include "wire/framing.h"
#include "wire/parcel.h"

using namespace pmix_watch;

namespace {

bool own_tree_overflows() {
    ProcessTree tree(getpid());
    tree.refresh(proc::Reader(), {getuid(), getgid()});
    return tree.overflows();
}

pid_t fork_sleeper() {
    const pid_t child = fork();
    if (child == 0) _exit(pause());
    REQUIRE(child > 0);
    return child;
}

std::pair<UniqueFd, UniqueFd> socket_pair() {
    int ends[2];
    REQUIRE(socketpair(AF_UNIX, SOCK_STREAM, 0, ends) == 0);
    return {UniqueFd(ends[0]), UniqueFd(ends[1])};
}

}  // namespace

TEST_CASE("a rank is followed up to 1,024 processes") {
    std::vector<pid_t> children(1023);
    std::generate(children.begin(), children.end(), fork_sleeper);
    CHECK_FALSE(own_tree_overflows());
    children.push_back(fork_sleeper());
    CHECK(own_tree_overflows());

    for (const pid_t child : children) kill(child, SIGKILL);
    for (const pid_t child : children) waitpid(child, nullptr, 0);
}

TEST_CASE("processes are followed as far as the monitor's memory allows") {
    Lease others;
    others.hold(Lease::pool);
    CHECK_FALSE(own_tree_overflows());

    std::vector<pid_t> children(1000);
    std::generate(children.begin(), children.end(), fork_sleeper);
    CHECK(own_tree_overflows());
    others.hold(0);
    CHECK_FALSE(own_tree_overflows());
    for (const pid_t child : children) {
        kill(child, SIGKILL);
        waitpid(child, nullptr, 0);
    }
}

TEST_CASE("threads take turns at the probes, and those that wait in MPI keep theirs") {
    Turns turns;
    std::deque<Turns::Ticket> tickets;
    for (size_t count = 0; count < 10 * Turns::beside_the_ranks; ++count) tickets.emplace_back(turns);
    std::set<const Turns::Ticket*> served, holding;
    const size_t keepers = GENERATE(0, 40, Turns::beside_the_ranks + 1);
    for (int look = 0; look < 40; ++look)
        for (size_t index = 0; index < tickets.size(); ++index) {
            Turns::Ticket& ticket = tickets[index];
            if (!ticket.ask(index >= tickets.size() - keepers)) continue;
            served.insert(&ticket);
            if (!holding.insert(&ticket).second && ticket.is_due_back()) {
                ticket.give_up();
                holding.erase(&ticket);
            }
            REQUIRE(holding.size() <= Turns::beside_the_ranks);
        }

    const bool is_jammed = keepers > Turns::beside_the_ranks;
    CHECK(std::ranges::any_of(tickets, &Turns::Ticket::is_shut_out) == is_jammed);
    CHECK((served.size() == tickets.size()) == !is_jammed);
    if (keepers == 40) CHECK(holding.contains(&tickets.back()));
}

TEST_CASE("nothing is read of a process with a group that is not the job's") {
    FakeNode node;
    node.add_rank(FakeNode::Thread::Doing::asleep);
    node.put("/proc/100/environ", "A=1");
    const uid_t uid = std::max(getuid(), 1U);  // root may debug anything
    node.put("/proc/100/status", fmt::format("Name:\tx\nUid:\t{0} {0} {0} {0}\nGid:\t5 5 5 5\n", uid));
    REQUIRE(chown(node.path(100, "mem").c_str(), uid, -1) == 0);

    CHECK(node.environment(100, {uid, 5}, "A").size() == 1);
    CHECK(node.maps(100, {uid, 4, {5}}).code.size() == 2);
    CHECK(node.environment(100, {uid, 4, {6}}, "A").empty());
    CHECK(node.maps(100, {uid, 4}).code.empty());
}

TEST_CASE("a worker's reply may take 256 KiB") {
    const size_t size = worker::largest_reply + GENERATE(0, 1);
    auto [ours, theirs] = socket_pair();
    auto sender = std::async([&, socket = theirs.get()] {
        worker::send_message(socket, std::string(size, 'x'), -1, Instant::max());
    });

    const auto reply = worker::receive_message(ours.get(), nullptr, worker::largest_reply, Instant::max());
    CHECK(reply.has_value() == (size == 256 << 10));
    ours.reset();
}

TEST_CASE("a worker that stops in mid-reply is given up at the deadline") {
    const auto [ours, theirs] = socket_pair();
    const uint32_t promised = 100;
    REQUIRE(write(theirs.get(), &promised, sizeof promised) == sizeof promised);

    CHECK_FALSE(worker::receive_message(ours.get(), nullptr, worker::largest_reply, Clock::now() + 10ms));
}

TEST_CASE("a monitor answers 8 questions at a time, each within 30 s") {
    SimulatedStep step(2, {}, [](size_t node) { return node_view(node, waiting(), 1h); });
    step.time_to_look = 1s;
    auto answers_to = [&, serial = uint64_t{0}](int questions, Millis patience) mutable {
        while (questions-- > 0)
            step.nodes[1].member.receive(step.nodes[0].member.tree().self(), Ask{++serial, patience});
        step.run();
        return std::exchange(step.nodes[1].sent, 0);
    };
    CHECK(answers_to(9, 30s) == 8);
    CHECK(answers_to(1, 30s + 1ms) == 0);
}

TEST_CASE("however much a node has to tell, its message stays under 64 KiB") {
    SimulatedStep step(20, {}, [](size_t node) {
        View view = node_view(node, waiting(), 1h);
        for (uint32_t rank = 0; rank < 256; ++rank) {
            Condition condition = waiting();
            condition.stack.assign(worker::most_frames, {std::string(128, 'f'), "file.c", rank});
            view.add(condition,
                     Members::of_rank(Rank{100 + 40 * rank + static_cast<uint32_t>(node)}, node_of(node)));
        }
        return view;
    });
    uint64_t ranks = 0;
    step.nodes[0].member.survey({.patience = patience_with_nodes}, [&](const View& whole) {
        for (const auto& [condition, members] : whole.groups) ranks += members.count;
    });
    step.run();

    CHECK(ranks == 20 * 257);
    CHECK(step.largest_sent < largest_message);
}

TEST_CASE("a message is taken up to its limit, and only whole") {
    const std::string largest(largest_message, 'x');
    const std::string parcel = wrapped(0, largest);

    CHECK(unwrapped(parcel, largest_message) == largest);
    CHECK(unwrapped(wrapped(1000, "x"), largest_message, 1000));
    CHECK_FALSE(unwrapped(wrapped(1001, "x"), largest_message, 1000));
    CHECK_FALSE(unwrapped(wrapped(0, largest + 'x'), largest_message));
    CHECK_FALSE(unwrapped(parcel.substr(0, parcel.size() - 1), largest_message));
    CHECK_FALSE(unwrapped(wrapped(0, "x") + 'x', largest_message));
    CHECK_FALSE(unwrapped(parcel.substr(0, sizeof(ParcelHeader) - 1), largest_message));
}

TEST_CASE("one user's stalls run the site's hook 30 times in a row, and then at a slow rate") {
    namespace fs = std::filesystem;
    const fs::path stamp = fs::temp_directory_path() / ("pmix-watch-stamp." + std::to_string(getpid()));
    const auto runs = [&] {
        int allowed = 0;
        while (allowed < 100 && may_run_hook(stamp)) ++allowed;
        return allowed;
    };
    const int at_once = runs();
    fs::last_write_time(stamp, fs::last_write_time(stamp) - 100s);
    const int later = runs();
    fs::remove(stamp);

    CHECK((at_once >= 30 && at_once < 35));
    CHECK((later >= 5 && later < 10));
}
