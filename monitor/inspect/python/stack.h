// Picks what to show of a Python thread: the user's own frames, and the user's own exception.
#pragma once

#include "inspect/python/runtime.h"
#include "wire/python_requests.h"

namespace pmix_watch::python {

// A thread that runs only library code, as a pool's manager does, works for the main thread, whose frames are
// then given. Without `interpreter` and `version`.
worker::PythonStack stack_of(Runtime& runtime, const ThreadMarks& shown, const ThreadMarks& main,
                             size_t most_frames, bool or_main = true);

}  // namespace pmix_watch::python
