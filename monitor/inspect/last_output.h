// What a process has printed and not yet flushed, which a kill would lose.
#pragma once

#include "inspect/python/reader.h"

namespace pmix_watch::worker {

// Writes it to where it was going. The process must be stopped. Returns whether anything was written.
bool rescue_output(const AddressSpace& space, python::Reader& python);

}  // namespace pmix_watch::worker
