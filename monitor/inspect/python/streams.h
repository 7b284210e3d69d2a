// Reads the buffers of Python's io module.
#pragma once

#include "inspect/python/objects.h"
#include "inspect/unflushed.h"

namespace pmix_watch::python {

// Empty for anything but a plain text file that no thread is writing to.
worker::Unflushed unflushed_in(Objects& objects, uint64_t text_file);

}  // namespace pmix_watch::python
