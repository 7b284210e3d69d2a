#include "programs/worker/spare_nodes.h"

#include <algorithm>

namespace pmix_watch::worker {

NodeSet replaceable_nodes(const slurm::Component& component, const NodeSet& to_avoid,
                          const std::vector<slurm::Node>& nodes, NodeSet& spare) {
    if (component.has_reservation) return {};
    NodeSet own = to_avoid.without(to_avoid.without(NodeSet::listed(component.nodes)))
                      .without(NodeSet::listed(component.required_nodes));
    NodeSet left = spare.without(NodeSet::listed(component.excluded_nodes)), taken;
    for (const std::string& name : own.names()) {
        const auto bad = std::ranges::find(nodes, name, &slurm::Node::name);
        if (bad == nodes.end()) return {};
        const auto stand_in = std::ranges::find_if(nodes, [&](const slurm::Node& node) {
            return node.is_usable && node.cpus >= bad->cpus && node.memory >= bad->memory &&
                   node.gres == bad->gres && (!component.needs_features || node.features == bad->features) &&
                   left.contains(node.name) && !taken.contains(node.name);
        });
        if (stand_in == nodes.end()) return {};
        taken.insert(stand_in->name);
    }
    spare = spare.without(taken);
    return own;
}

}  // namespace pmix_watch::worker
