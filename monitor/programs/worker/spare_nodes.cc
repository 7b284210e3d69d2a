#include "programs/worker/spare_nodes.h"

#include <algorithm>

#include "programs/worker/serve.h"
#include "slurm/api.h"

namespace pmix_watch::worker {
namespace {

NodeSet in_both(const NodeSet& one, const NodeSet& other) {
    return one.without(one.without(other));
}

// Nothing unless each of `own` has one among `spare`.
std::optional<NodeSet> stand_ins(const NodeSet& own, const NodeSet& spare, bool needs_features,
                                 const Inventory& inventory) {
    NodeSet taken;
    for (const std::string& name : own.names()) {
        const auto bad = std::ranges::find_if(inventory.kinds,
                                              [&](const auto& kind) { return kind.nodes.contains(name); });
        if (bad == inventory.kinds.end()) return std::nullopt;
        NodeSet alike;
        for (const Inventory::Kind& kind : inventory.kinds)
            if (kind.cpus >= bad->cpus && kind.memory >= bad->memory && kind.gres == bad->gres &&
                (!needs_features || kind.features == bad->features))
                alike.insert(kind.nodes);
        const NodeSet left = in_both(alike, spare).without(taken);
        if (left.empty()) return std::nullopt;
        taken.insert(left.at(0));
    }
    return taken;
}

}  // namespace

NodeSet replaceable_nodes(const slurm::WholeJob& job, const NodeSet& to_avoid, const Inventory& inventory) {
    NodeSet replaceable, free = inventory.available;
    for (const slurm::Component& component : job.components)
        free = free.without(NodeSet::listed(component.nodes));
    for (const slurm::Component& component : job.components) {
        const auto partition = inventory.partitions.find(component.partition);
        if (component.has_reservation || component.is_contiguous || partition == inventory.partitions.end())
            continue;
        const NodeSet own = in_both(to_avoid, NodeSet::listed(component.nodes))
                                .without(NodeSet::listed(component.required_nodes));
        const NodeSet spare =
            in_both(partition->second, free).without(NodeSet::listed(component.excluded_nodes));
        if (const auto taken = stand_ins(own, spare, component.needs_features, inventory)) {
            replaceable.insert(own);
            free = free.without(*taken);
        }
    }
    return replaceable;
}

Inventory serve(const ListNodes& /*all*/, UniqueFd /*none*/) {
    const auto configuration = slurm::configuration();
    const auto reservations = slurm::reserved_nodes();
    if (!configuration || configuration->places_in_blocks || !reservations) return {};

    Inventory inventory;
    std::map<std::tuple<uint64_t, uint64_t, std::string, std::string>, NodeSet> kinds;
    for (const slurm::Node& node : slurm::all_nodes()) {
        kinds[{node.cpus, node.memory, node.gres, node.features}].insert(node.name);
        if (node.is_usable) inventory.available.insert(node.name);
    }
    for (const auto& [kind, nodes] : kinds) {
        const auto& [cpus, memory, gres, features] = kind;
        inventory.kinds.push_back({cpus, memory, gres, features, nodes});
    }
    for (const std::string& nodes : *reservations)
        inventory.available = inventory.available.without(NodeSet::listed(nodes));
    for (const auto& [name, nodes] : slurm::nodes_by_partition())
        inventory.partitions[name] = NodeSet::listed(nodes);
    return inventory;
}

}  // namespace pmix_watch::worker
