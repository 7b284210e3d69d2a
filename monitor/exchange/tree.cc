#include "exchange/tree.h"

#include <algorithm>

namespace pmix_watch {
namespace {

uint64_t parent_of(uint64_t position) {
    return (position - 1) / Tree::fanout;
}

uint64_t first_child_of(uint64_t position) {
    return position * Tree::fanout + 1;
}

}  // namespace

Tree::Tree(NodeSet nodes, Address self)
    : nodes_(std::move(nodes)),
      size_(nodes_.size()),
      self_(std::move(self)),
      position_(nodes_.index_of(self_.node).value_or(0)) {}

Address Tree::at(uint64_t position) const {
    return {nodes_.at(position), self_.job, self_.step, self_.launch};
}

std::optional<uint64_t> Tree::position_of(const Address& member) const {
    const bool same_launch = member == Address{member.node, self_.job, self_.step, self_.launch};
    return same_launch ? nodes_.index_of(member.node) : std::nullopt;
}

bool Tree::contains(const Address& member) const {
    return position_of(member) || daemon_steps_.contains(member) || member == mpirun_;
}

std::vector<Address> Tree::children(const Address& member) const {
    std::vector<Address> children;
    if (const auto position = position_of(member))
        for (uint64_t child = first_child_of(*position);
             child < std::min(size_, first_child_of(*position + 1)); ++child)
            children.push_back(at(child));
    if (member == self_)
        for (const auto& [daemon_step, nodes] : daemon_steps_) children.push_back(daemon_step);
    return children;
}

NodeSet Tree::nodes_from(const Address& member) const {
    if (const auto daemon_step = daemon_steps_.find(member); daemon_step != daemon_steps_.end())
        return daemon_step->second;
    NodeSet nodes;
    uint64_t first = position_of(member).value_or(size_);
    for (uint64_t end = first + 1; first < size_; first = first_child_of(first), end = first_child_of(end))
        for (uint64_t position = first; position < std::min(end, size_); ++position)
            nodes.insert(nodes_.at(position));
    return nodes;
}

bool Tree::is_below_self(const Address& member) const {
    uint64_t position = position_of(member).value_or(0);
    while (position > position_) position = parent_of(position);
    return daemon_steps_.contains(member) || (position == position_ && member != self_);
}

std::vector<Address> Tree::superiors() const {
    std::vector<Address> superiors;
    uint64_t eldest_ancestor = 0;  // below the top
    for (uint64_t position = position_; position > 0; position = parent_of(position)) {
        superiors.push_back(at(parent_of(position)));
        eldest_ancestor = position;
    }
    for (uint64_t position = 1; position <= fanout && position < position_; ++position)
        if (position != eldest_ancestor) superiors.push_back(at(position));
    if (mpirun_) superiors.push_back(*mpirun_);
    return superiors;
}

bool Tree::is_superior(const Address& member) const {
    return member == mpirun_ || position_of(member).value_or(size_) < position_;
}

}  // namespace pmix_watch
