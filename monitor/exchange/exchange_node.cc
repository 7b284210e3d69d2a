#include "exchange/exchange_node.h"

namespace pmix_watch {
namespace {

constexpr uint64_t deputies = 3;
constexpr Millis patience_with_origin = 3s;
constexpr Millis time_to_answer_a_challenge = 2s;

}  // namespace

void ExchangeNode::receive(const Address& from, Message message) {
    if (const auto* welcome = std::get_if<Welcome>(&message)) return take_welcome(from, welcome->accepted);
    if (!tree_.contains(from)) return;
    if (tree_.is_superior(from)) {
        ++signs_of_life_;
        took_over_ = false;
    }
    if (const auto* ask = std::get_if<Ask>(&message)) {
        surveys_.reply_to(from, *ask);
    } else if (auto* answer = std::get_if<Answer>(&message)) {
        surveys_.take(from, answer->serial, std::move(answer->view));
    } else if (const auto* command = std::get_if<Command>(&message)) {
        commands_.reply_to(from, *command);
    } else if (const auto* acknowledgement = std::get_if<Acknowledgement>(&message)) {
        commands_.take(from, acknowledgement->serial, acknowledgement->receipt);
    } else if (std::holds_alternative<Ping>(message)) {
        host_.send(from, Pong{}, [](bool) {});
    } else if (const auto* call = std::get_if<LastCall>(&message);
               call != nullptr && tree_.is_superior(from)) {
        closing_.close_within(call->within);
    } else if (auto* final = std::get_if<Final>(&message)) {
        for (auto& [top, view] : final->views)
            if (tree_.contains(top) && top != tree_.self())
                last_views_.keep(top, std::move(view), host_.now());
        surveys_.note_final();
        commands_.note_final();
        if (!joining_) closing_.advance();
    }
    closing_.heard_from(from);
}

void ExchangeNode::join(const Address& origin, pid_t launcher, Callback settled) {
    joining_ = {origin, std::move(settled)};
    host_.send(origin, Hello{launcher, tree_.nodes()}, [this, origin](bool delivered) {
        host_.after(delivered ? patience_with_origin : 0ms, [this, origin] { take_welcome(origin, false); });
    });
}

void ExchangeNode::take_welcome(const Address& from, bool accepted) {
    if (!joining_ || joining_->first != Address{from.node, from.job, from.step}) return;
    if (accepted) tree_.set_mpirun(from);
    std::exchange(joining_, std::nullopt)->second();
    closing_.advance();
}

void ExchangeNode::admit(const Address& daemon_step, const NodeSet& nodes) {
    tree_.add_daemon_step(daemon_step, nodes);
    host_.send(daemon_step, Welcome{true}, [](bool) {});
}

void ExchangeNode::finish(View last) {
    last_views_.keep_own(std::move(last), host_.now());
    if (!joining_) closing_.advance();
}

Millis ExchangeNode::deference() const {
    if (joining_) return forever;
    if (leads()) return 0ms;
    return tree_.position() <= deputies ? time_to_answer_a_challenge * static_cast<int>(tree_.position() + 1)
                                        : forever;
}

void ExchangeNode::challenge(std::function<void()> done) {
    if (std::exchange(signs_at_last_challenge_, signs_of_life_) != signs_of_life_)
        return host_.after(0ms, std::move(done));
    for (const Address& superior : tree_.superiors()) host_.send(superior, Ping{}, [](bool) {});
    host_.after(time_to_answer_a_challenge, [this, done = std::move(done)] {
        took_over_ = std::exchange(signs_at_last_challenge_, signs_of_life_) == signs_of_life_;
        done();
    });
}

void ExchangeNode::survey(const Ask& ask, std::function<void(View)> done) {
    for (const Address& superior : tree_.superiors()) silent_.insert(superior);
    surveys_.gather(tree_.top(), ask, [this, done = std::move(done)](View view) {
        // The daemons' nodes are not the whole launch.
        if (tree_.mpirun()) view.missing.insert(tree_.mpirun()->node);
        done(std::move(view));
    });
}

void ExchangeNode::command(const Command& command, std::function<void(Receipt)> done) {
    for (const Address& superior : tree_.superiors()) silent_.insert(superior);
    commands_.gather(tree_.top(), command, std::move(done));
}

}  // namespace pmix_watch
