#include "transport/channel.h"

#include "base/hosts.h"
#include "linux/threads.h"
#include "slurm/api.h"
#include "wire/socket_paths.h"

namespace pmix_watch {
namespace {

// Each send that hangs ties up a thread here and one in the peer's slurmd.
constexpr size_t most_under_way = 64;
constexpr size_t most_for_one_peer = 6;
constexpr Millis slow_send = 5s;
constexpr Millis shunning = 30s;

bool forward(const std::string& node, const std::string& known_ip, const std::string& path,
             Envelope envelope) {
    static const std::string own_ip = slurm::address_of(envelope.from.node);
    envelope.from_ip = own_ip;
    if (slurm::forward(node, path, encode(envelope))) return true;
    // A name that resolves wrongly may be the very fault that is being reported.
    if (known_ip.empty() || is_loopback(known_ip) || known_ip == slurm::address_of(node)) return false;
    slurm::use_address(node, known_ip);
    return slurm::forward(node, path, encode(envelope));
}

}  // namespace

Channel::Channel(uid_t user, Address self, Receiver receiver)
    : user_(user),
      self_(std::move(self)),
      receiver_(std::move(receiver)),
      inbox_(socket_path(user, self_), 0, largest_message, [this](std::string_view bytes) { open(bytes); }) {}

void Channel::open(std::string_view bytes) {
    const auto envelope = decode<Envelope>(bytes);
    if (!envelope || envelope->version != PMIX_WATCH_VERSION || envelope->uid != user_) return;
    auto message = decode<Message>(envelope->message);
    if (!message) return;
    Peer& peer = peers_[envelope->from.node];
    peer.ip = envelope->from_ip;
    peer.shunned_until = {};
    receiver_(envelope->from, envelope->to_launch, std::move(*message));
}

void Channel::send(uint32_t from_launch, const Address& to, const Message& message, Delivered done) {
    Envelope envelope{PMIX_WATCH_VERSION, user_, self_, "", to.launch, encode(message)};
    envelope.from.launch = from_launch;
    const auto finish = [&](bool delivered) {
        loop().after(0ms, [done = std::move(done), delivered] { done(delivered); });
    };
    if (to.node == self_.node) return finish(Inbox::deliver(socket_path(user_, to), encode(envelope)));

    Peer& peer = peers_[to.node];
    if (peer.pending >= most_for_one_peer || Clock::now() < peer.shunned_until) return finish(false);
    ++peer.pending;
    waiting_.push_back({to, std::move(envelope), std::move(done)});
    dispatch();
}

void Channel::dispatch() {
    for (; !waiting_.empty() && under_way_ < most_under_way; waiting_.pop_front()) {
        const Parcel& parcel = waiting_.front();
        ++under_way_;
        in_background(
            [node = parcel.to.node, ip = peers_[parcel.to.node].ip, path = socket_path(user_, parcel.to),
             envelope = parcel.envelope] { return forward(node, ip, path, envelope); },
            [this, node = parcel.to.node, done = parcel.done, started = Clock::now()](bool delivered) {
                Peer& peer = peers_[node];
                --peer.pending;
                --under_way_;
                if (!delivered && Clock::now() - started > slow_send)
                    peer.shunned_until = Clock::now() + shunning;
                dispatch();
                done(delivered);
            });
    }
}

}  // namespace pmix_watch
