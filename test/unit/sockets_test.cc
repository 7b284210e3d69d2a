#include "linux/sockets.h"

#include <arpa/inet.h>

#include "catch.h"

namespace pmix_watch {
namespace {

// On a new port on loopback.
class Listener {
public:
    Listener() {
        socklen_t size = sizeof address_;
        REQUIRE(bind(socket_.get(), name(), size) == 0);
        REQUIRE(listen(socket_.get(), 1) == 0);
        REQUIRE(getsockname(socket_.get(), name(), &size) == 0);
    }

    uint16_t port() const { return ntohs(address_.sin_port); }

    UniqueFd dial() {
        UniqueFd client(socket(AF_INET, SOCK_STREAM, 0));
        REQUIRE(connect(client.get(), name(), sizeof address_) == 0);
        return client;
    }

    UniqueFd answer() { return UniqueFd(accept(socket_.get(), nullptr, nullptr)); }

    // Leaves that many connections in TIME_WAIT.
    void call(size_t count) {
        while (count-- > 0) {
            const UniqueFd client = dial();
            REQUIRE(answer());
        }
    }

private:
    sockaddr* name() { return reinterpret_cast<sockaddr*>(&address_); }

    UniqueFd socket_{socket(AF_INET, SOCK_STREAM, 0)};
    sockaddr_in address_{AF_INET, 0, {htonl(INADDR_LOOPBACK)}};
};

TEST_CASE("of other programs' closed sockets only some are kept, and of the wanted ports all") {
    Listener wanted, other;
    wanted.call(100);
    other.call(500);
    CHECK_FALSE(tcp_sockets({getuid(), {wanted.port()}, 99, 0}));
    const auto sockets =
        tcp_sockets({getuid(), {wanted.port()}, 1 << 16, 50}).value_or(std::vector<TcpSocket>());
    const auto count = [&](uint16_t port) {
        return static_cast<size_t>(
            std::count_if(sockets.begin(), sockets.end(),
                          [=](const TcpSocket& socket) { return socket.local.port == port; }));
    };
    CHECK(count(wanted.port()) >= 100);
    CHECK(count(other.port()) <= 51);  // with the listener
}

TEST_CASE("a socket is read again singly, until it has gone") {
    Listener listener;
    UniqueFd client = listener.dial();
    auto sockets = tcp_sockets({getuid(), {}, 1 << 16}).value_or(std::vector<TcpSocket>());
    const auto own =
        std::ranges::find(sockets, listener.port(), [](const TcpSocket& one) { return one.peer.port; });
    REQUIRE(own != sockets.end());
    const UniqueFd server = listener.answer();
    REQUIRE(write(server.get(), "hello", 5) == 5);
    char bytes[5];
    REQUIRE(read(client.get(), bytes, sizeof bytes) == 5);

    REQUIRE(read_again({&*own}));
    CHECK((own->state == TcpSocket::State::established && own->bytes_received == 5));

    const linger abruptly{1, 0};
    REQUIRE(setsockopt(client.get(), SOL_SOCKET, SO_LINGER, &abruptly, sizeof abruptly) == 0);
    client.reset();
    REQUIRE(read_again({&*own}));
    CHECK((own->state == TcpSocket::State::closing && own->inode == 0));
}

TEST_CASE("sockets that never had a port do not crowd out the notice of a call") {
    ClosedSockets closed = ClosedSockets::subscribe();
    Listener called;
    for (int count = 0; count < 5000; ++count) REQUIRE(UniqueFd(socket(AF_INET, SOCK_STREAM, 0)));
    called.call(1);
    const auto is_the_call = [&](const TcpSocket& socket) { return socket.peer.port == called.port(); };
    for (bool has_come = false; !has_come;) {
        const std::vector<TcpSocket> notices = closed.take(1min);
        REQUIRE_FALSE(notices.empty());
        has_come = std::ranges::any_of(notices, is_the_call);
    }
}

TEST_CASE("a subscription for one port brings the calls to that port alone") {
    ClosedSockets closed = ClosedSockets::subscribe();
    REQUIRE(closed.works());
    Listener wanted, other;
    closed.keep_only_calls_to(wanted.port());
    closed.take();
    other.call(20);
    wanted.call(1);
    const std::vector<TcpSocket> calls = closed.take(1min);
    REQUIRE_FALSE(calls.empty());
    for (const TcpSocket& call : calls) CHECK(call.peer.port == wanted.port());
}

}  // namespace
}  // namespace pmix_watch
