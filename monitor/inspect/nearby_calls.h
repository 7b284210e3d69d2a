#pragma once

#include "inspect/address_space.h"

namespace pmix_watch::worker {

// The instructions that start a communication just after and just before the innermost places of a trail.
// A thread that sleeps in a loop reaches one of them next, however many calls the program imports.
std::vector<uint64_t> calls_near(const AddressSpace& space, const std::vector<uint64_t>& trail);

}  // namespace pmix_watch::worker
