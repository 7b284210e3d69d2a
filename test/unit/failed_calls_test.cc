// Which calls that came to nothing are held against the network.
#include "node/failed_calls.h"

#include "catch.h"

using namespace pmix_watch;

namespace {

using State = TcpSocket::State;
using Endpoints = std::vector<Endpoint>;
using Addresses = std::set<std::string>;

Endpoint peer(uint16_t port = 1024) {
    return {"10.0.0.2", port};
}

FailedCalls after(const TcpSocket& call) {
    FailedCalls calls;
    calls.add(call);
    return calls;
}

}  // namespace

TEST_CASE("a failed call counts unless the ranks have reached that address") {
    for (const Endpoint& dialled : {peer(), peer(0)}) {
        const FailedCalls calls = after({.peer = dialled, .retransmits = 1});
        CHECK(calls.blocked({}, {"10.0.0.3"}) == Endpoints{dialled});
        CHECK(calls.blocked({}, {dialled.address}).empty());
    }
}

TEST_CASE("a call that is or was long unanswered counts though the ranks have reached that address") {
    const TcpSocket dialling{.state = State::connecting, .peer = peer(), .retransmits = 1};
    CHECK(after(dialling).blocked({dialling}, {peer().address}) == Endpoints{peer()});

    FailedCalls calls = after({.peer = peer(), .retransmits = 4});
    calls.add({.peer = peer()});
    CHECK(calls.blocked({}, {peer().address}) == Endpoints{peer()});
}

TEST_CASE("a call that got through in the end does not count") {
    const FailedCalls calls = after({.peer = peer(), .retransmits = 4});
    CHECK(calls.blocked({{.state = State::established, .peer = peer()}}, {}).empty());
}

TEST_CASE("a call was filtered if it was sent again or ICMP came, unless the peer answered it") {
    CHECK(after({.peer = peer(), .retransmits = 1}).was_filtered(peer(), false));
    CHECK(after({.peer = peer()}).was_filtered(peer(), true));
    CHECK_FALSE(after({.peer = peer()}).was_filtered(peer(), false));
    CHECK_FALSE(after({.peer = peer(), .retransmits = 1, .was_answered = true}).was_filtered(peer(), true));
}

TEST_CASE("a peer's own call is remembered by the port that took it") {
    FailedCalls calls = after({.peer = peer(0)});
    calls.note_socket({.local = {"10.0.0.1", 6818}, .peer = peer(40000), .bytes_moved = 9});
    calls.note_socket({.local = {"10.0.0.1", 1025}, .peer = {"10.0.0.3", 40000}, .bytes_moved = 9});
    calls.note_socket({.state = State::listening, .local = {"0.0.0.0", 6818}, .peer = {"0.0.0.0"}});
    calls.note_socket({.local = {"0.0.0.0", 1025}, .peer = {"0.0.0.0"}});
    const auto was_listened_on = [&](uint16_t port) { return calls.was_listened_on(port); };
    CHECK(calls.callers(was_listened_on).empty());

    calls.note_socket({.local = {"10.0.0.1", 1025}, .peer = peer(40001), .bytes_moved = 9});
    CHECK(calls.callers(was_listened_on) == Addresses{peer().address});
}
