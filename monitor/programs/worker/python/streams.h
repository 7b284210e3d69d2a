// Reads the buffers of Python's io module.
#pragma once

#include "programs/worker/python/objects.h"
#include "programs/worker/unflushed.h"

namespace pmix_watch::python {

// Empty for anything but a plain text file that no thread is writing to.
worker::Unflushed unflushed_in(Objects& objects, uint64_t text_file);

}  // namespace pmix_watch::python
