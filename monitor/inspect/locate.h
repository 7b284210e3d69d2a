// Where a thread is with respect to MPI, and where it could enter MPI next.
#pragma once

#include "inspect/address_space.h"

namespace pmix_watch::worker {

Position locate(const AddressSpace& space, const Snapshot& snapshot);
EntryPoints entry_points(const AddressSpace& space);

}  // namespace pmix_watch::worker
