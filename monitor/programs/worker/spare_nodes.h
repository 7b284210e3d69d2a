// Whether a job can do without some of its nodes.
#pragma once

#include "model/node_set.h"
#include "slurm/jobs.h"

namespace pmix_watch::worker {

// Those of `to_avoid` that the component has, if each has a stand-in among `spare`: a node with as much of
// everything. Otherwise none, since a job that can never start is worse than one that hangs again.
// The stand-ins are taken out of `spare`.
NodeSet replaceable_nodes(const slurm::Component& component, const NodeSet& to_avoid,
                          const std::vector<slurm::Node>& nodes, NodeSet& spare);

}  // namespace pmix_watch::worker
