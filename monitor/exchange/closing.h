#pragma once

#include "exchange/host.h"
#include "exchange/last_views.h"

namespace pmix_watch {

// The end of a launch. Each monitor waits for its children's last views, sends one message up, and leaves.
// One that reaches no superior is an orphan: it stays until the step is over, and then writes the record
// itself.
class Closing {
public:
    Closing(Host& host, const Tree& tree, LastViews& last_views)
        : host_(host), tree_(tree), last_views_(last_views) {}

    // After the own view, or another's, was added to the last views.
    void advance();
    void close_within(Millis time);
    void heard_from(const Address& member);

private:
    enum class State : uint8_t { collecting, handing_over, orphaned, over };

    Address scope() const { return state_ == State::orphaned ? tree_.top() : tree_.self(); }
    std::optional<Address> first_outstanding(const Address& member) const;
    void collect(const Address& member, View& view) const;
    View merged() const;
    Final strays() const;

    void hand_over(size_t superior, Millis pause);
    void call_children_of(const Address& member, const LastCall& call);
    void patrol(Millis interval);
    void check_on(const Address& member, Millis interval);

    Host& host_;
    const Tree& tree_;
    LastViews& last_views_;
    State state_ = State::collecting;
    bool patrolling_ = false;
    bool heard_last_call_ = false;
    bool step_is_over_ = false;
    std::optional<Address> pinged_;
};

}  // namespace pmix_watch
