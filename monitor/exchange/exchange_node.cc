#include "exchange/exchange_node.h"

namespace pmix_watch {
namespace {

using namespace std::chrono_literals;

constexpr uint64_t deputies = 3;
constexpr Millis time_to_answer_a_challenge = 2s;

}  // namespace

ExchangeNode::ExchangeNode(Host& host, Tree tree)
    : host_(host),
      tree_(std::move(tree)),
      surveyor_(host, tree_, last_views_),
      closing_(host, tree_, last_views_) {}

void ExchangeNode::receive(const Address& from, Message message) {
    if (!tree_.contains(from)) return;
    if (tree_.is_superior(from)) {
        ++signs_of_life_;
        took_over_ = false;
    }
    if (const auto* ask = std::get_if<Ask>(&message)) {
        surveyor_.answer(from, *ask);
    } else if (auto* answer = std::get_if<Answer>(&message)) {
        surveyor_.take(from, std::move(*answer));
    } else if (std::holds_alternative<Ping>(message)) {
        host_.send(from, Pong{}, [](bool) {});
    } else if (const auto* call = std::get_if<LastCall>(&message);
               call != nullptr && tree_.is_superior(from)) {
        closing_.close_within(call->within);
    } else if (auto* final = std::get_if<Final>(&message)) {
        for (auto& [top, view] : final->views)
            if (tree_.contains(top) && top != tree_.self())
                last_views_.keep(top, std::move(view), host_.now());
        surveyor_.note_final();
        closing_.advance();
    }
    closing_.heard_from(from);
}

void ExchangeNode::finish(View last) {
    last_views_.keep_own(std::move(last), host_.now());
    closing_.advance();
}

Millis ExchangeNode::deference() const {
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
    for (const Address& superior : tree_.superiors()) surveyor_.bypass(superior);
    surveyor_.gather(tree_.top(), ask, [this, done = std::move(done)](View view) {
        // A daemon_step's nodes are not the whole launch.
        if (tree_.mpirun()) view.missing.insert(tree_.mpirun()->node);
        done(std::move(view));
    });
}

}  // namespace pmix_watch
