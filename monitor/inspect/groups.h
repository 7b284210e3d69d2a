// What a process does in a GroupRuntime, as that runtime's table has it.
#pragma once

#include "inspect/unwind.h"

namespace pmix_watch::worker {

// For a thread that is in no MPI call. Returns the index of the caller's frame, if it waits in a group.
std::optional<size_t> find_group_call(const AddressSpace& space, const Backtrace& trace, Position& position);
bool started_by_group(const Backtrace& trace);

GroupProbes group_probes(const AddressSpace& space);
std::optional<fact::Unfinished> oldest_operation(const AddressSpace& space,
                                                 const std::vector<uint64_t>& objects);
Membership membership_of(const AddressSpace& space);

}  // namespace pmix_watch::worker
