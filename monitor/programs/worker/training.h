// What a process that has PyTorch does in torch.distributed.
#pragma once

#include "programs/worker/unwind.h"

namespace pmix_watch::worker {

// For a thread that is in no MPI call. Returns the index of the caller's frame, if it waits in PyTorch.
std::optional<size_t> find_torch_call(const AddressSpace& space, const Backtrace& trace, Position& position);
bool started_by_torch(const Backtrace& trace);

TorchProbes torch_probes(const AddressSpace& space);
std::optional<fact::Unfinished> oldest_operation(const AddressSpace& space,
                                                 const std::vector<uint64_t>& objects);
Membership membership_of(const AddressSpace& space);

}  // namespace pmix_watch::worker
