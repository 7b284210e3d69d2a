#pragma once

#include "inspect/unwind.h"

namespace pmix_watch::worker {

// Where in which file the thread reads or writes, if the sample has caught it in such a system call.
std::optional<Transfer> transfer_in(const AddressSpace& space, const Snapshot& sample,
                                    const Backtrace& trace);

}  // namespace pmix_watch::worker
