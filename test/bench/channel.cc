// bench_channel NODES NODE BYTES: a monitor's channel and exchange, without ranks, on a real cluster.
// Run it as root on each of the nodes. The first surveys the rest, whose views have about that many bytes,
// and prints the milliseconds that each survey took.
#include "transport/channel.h"

#include <fmt/core.h>

#include "base/text.h"
#include "exchange/exchange_node.h"
#include "steps.h"

namespace pmix_watch {
namespace {

constexpr int surveys = 40;

class BareMonitor final : private Host {
public:
    BareMonitor(const NodeSet& nodes, const Address& self, size_t bytes)
        : member_(*this, Tree(nodes, self)),
          channel_(0, self,
                   [this](const Address& from, uint32_t, Message message) {
                       member_.receive(from, std::move(message));
                   }),
          view_(node_view(member_.tree().position(), waiting(), 1h)) {
        view_.add(fact::Version{"", std::string(bytes, 'x')}, Members::of_node(self.node));
        if (member_.leads()) survey();
    }

private:
    void survey() {
        member_.survey({.patience = 10s}, [this, started = now()](const View& whole) {
            const std::chrono::duration<double, std::milli> time = now() - started;
            if (whole.missing.empty()) fmt::print("{}\n", time.count());
            if (whole.missing.empty() && ++complete_ == surveys) std::exit(EXIT_SUCCESS);
            after(20ms, [this] { survey(); });
        });
    }

    Instant now() const override { return Clock::now(); }
    void after(Millis delay, Callback action) override { loop().after(delay, std::move(action)); }
    void send(const Address& to, const Message& message, std::function<void(bool)> done) override {
        channel_.send(0, to, message, std::move(done));
    }
    void look(const Ask& /*ask*/, std::function<void(View)> done) override {
        after(0ms, [this, done = std::move(done)] { done(view_); });
    }
    void obey(const Command& /*command*/, std::function<void(bool)> /*done*/) override {}
    void check_step(const Address& /*of*/, std::function<void(bool)> /*done*/) override {}
    void conclude(View /*whole*/) override {}
    void leave() override {}

    ExchangeNode member_;
    Channel channel_;
    View view_;
    int complete_ = 0;
};

}  // namespace
}  // namespace pmix_watch

int main(int argc, char** argv) {
    using namespace pmix_watch;
    const auto nodes = argc == 4 ? NodeSet::parse(argv[1]) : std::nullopt;
    if (!nodes) return EXIT_FAILURE;
    const size_t bytes = parse_number<size_t>(argv[3]).value_or(0);
    std::optional<BareMonitor> monitor;
    run_loop([&] {
        monitor.emplace(*nodes,
                        Address{argv[2], static_cast<uint32_t>(nodes->size()), static_cast<uint32_t>(bytes)},
                        bytes);
    });
}
