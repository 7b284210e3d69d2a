#pragma once

#include "exchange/closing.h"
#include "exchange/relay.h"

namespace pmix_watch {

// Two surveys fit into 5 s. After one that left doubt, slow nodes get more time.
inline constexpr Millis patience_with_nodes{2200};
inline constexpr Millis patience_with_nodes_in_doubt{10'000};

// One monitor's part in the exchange of one launch.
class ExchangeNode {
public:
    ExchangeNode(Host& host, Tree tree) : host_(host), tree_(std::move(tree)) {}

    const Tree& tree() const { return tree_; }

    void receive(const Address& from, Message message);
    // A step of daemons offers itself to the monitor of its mpirun, which then leads.
    void join(const Address& origin, pid_t launcher, Callback settled);
    void admit(const Address& daemon_step, const NodeSet& nodes);

    // The own ranks have all ended.
    void finish(View last);
    // For the last views of the others.
    void give_up_waiting() { closing_.close_within(forever); }

    // The top leads. If its monitor dies, the next few take its place in turn.
    bool leads() const { return took_over_ || tree_.superiors().empty(); }
    // How much longer than the lead this monitor waits before it acts on a stall; `forever` if it never does.
    Millis deference() const;
    // Takes the lead if no superior shows a sign of life.
    void challenge(std::function<void()> done);

    // The whole launch's view.
    void survey(const Ask& ask, std::function<void(View)> done);
    // Has every node carry it out.
    void command(const Command& command, std::function<void(Receipt)> done);

private:
    void take_welcome(const Address& from, bool accepted);

    Host& host_;
    Tree tree_;
    LastViews last_views_;
    std::set<Address> silent_;
    Relay<Ask> surveys_{host_, tree_, last_views_, silent_};
    Relay<Command> commands_{host_, tree_, last_views_, silent_};
    Closing closing_{host_, tree_, last_views_};
    std::optional<std::pair<Address, Callback>> joining_;  // until the origin has answered
    bool took_over_ = false;
    uint64_t signs_of_life_ = 0;
    uint64_t signs_at_last_challenge_ = 0;
};

}  // namespace pmix_watch
