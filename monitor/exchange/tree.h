#pragma once

#include <vector>

#include "model/address.h"
#include "model/node_set.h"

namespace pmix_watch {

// Who reports to whom. Every monitor of a step works out the same tree from the sorted node list, so forming
// it takes no message. The steps of an mpirun's daemons hang below the monitor of that mpirun.
class Tree {
public:
    // Small enough for a node to take over the children of three silent ones and stay under 64 messages.
    static constexpr uint64_t fanout = 16;

    // `nodes` must hold the own node.
    Tree(NodeSet nodes, Address self);

    const Address& self() const { return self_; }
    uint64_t position() const { return position_; }
    const NodeSet& nodes() const { return nodes_; }
    Address top() const { return at(0); }
    bool contains(const Address& member) const;

    std::vector<Address> children(const Address& member) const;
    NodeSet nodes_from(const Address& member) const;  // its own, and all below it
    bool is_below_self(const Address& member) const;

    // Those who would lead before this monitor does, nearest first: its ancestors, then the top's children.
    std::vector<Address> superiors() const;
    bool is_superior(const Address& member) const;

    void add_daemon_step(const Address& daemon_step, NodeSet nodes) {
        daemon_steps_[daemon_step] = std::move(nodes);
    }
    const std::map<Address, NodeSet>& daemon_steps() const { return daemon_steps_; }
    void set_mpirun(const Address& mpirun) { mpirun_ = mpirun; }
    const std::optional<Address>& mpirun() const { return mpirun_; }

private:
    Address at(uint64_t position) const;
    std::optional<uint64_t> position_of(const Address& member) const;

    NodeSet nodes_;
    uint64_t size_;
    Address self_;
    uint64_t position_;
    std::map<Address, NodeSet> daemon_steps_;
    std::optional<Address> mpirun_;  // the monitor of the mpirun whose daemons these are; only its top knows
};

}  // namespace pmix_watch
