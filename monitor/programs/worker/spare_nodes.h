// Whether a job can do without some of its nodes.
#pragma once

#include "slurm/jobs.h"
#include "wire/job_requests.h"

namespace pmix_watch::worker {

// Those of `to_avoid` that the job has, where each has a stand-in: an available node with as much of
// everything. If that is not certain for a component, none of its nodes, since a job that can never start is
// worse than one that hangs again.
NodeSet replaceable_nodes(const slurm::WholeJob& job, const NodeSet& to_avoid, const Inventory& inventory);

}  // namespace pmix_watch::worker
