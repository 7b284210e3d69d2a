#include "linux/sockets.h"

#include <arpa/inet.h>

#include "catch.h"

namespace pmix_watch {
namespace {

// Leaves that many connections to a new port on loopback in TIME_WAIT.
uint16_t leave_closed_sockets(size_t count) {
    const UniqueFd listener(socket(AF_INET, SOCK_STREAM, 0));
    sockaddr_in address{AF_INET, 0, {htonl(INADDR_LOOPBACK)}};
    auto* name = reinterpret_cast<sockaddr*>(&address);
    socklen_t size = sizeof address;
    REQUIRE(bind(listener.get(), name, size) == 0);
    REQUIRE(listen(listener.get(), 1) == 0);
    REQUIRE(getsockname(listener.get(), name, &size) == 0);
    while (count-- > 0) {
        const UniqueFd client(socket(AF_INET, SOCK_STREAM, 0));
        REQUIRE(connect(client.get(), name, size) == 0);
        REQUIRE(UniqueFd(accept(listener.get(), nullptr, nullptr)));
    }
    return ntohs(address.sin_port);
}

TEST_CASE("of other programs' closed sockets only some are kept, and of the wanted ports all") {
    const uint16_t wanted = leave_closed_sockets(100);
    const uint16_t other = leave_closed_sockets(most_other_closed_sockets + 500);
    const auto sockets = tcp_sockets({wanted}).value_or(std::vector<TcpSocket>());
    const auto count = [&](uint16_t port) {
        return static_cast<size_t>(
            std::count_if(sockets.begin(), sockets.end(),
                          [=](const TcpSocket& socket) { return socket.local.port == port; }));
    };
    CHECK(count(wanted) >= 100);
    CHECK(count(other) <= most_other_closed_sockets);
}

}  // namespace
}  // namespace pmix_watch
