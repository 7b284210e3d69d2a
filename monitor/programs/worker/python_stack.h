// A Python thread's frames, from py-spy.
#pragma once

#include "base/unique_fd.h"
#include "wire/recording_requests.h"

namespace pmix_watch::worker {

// Empty without py-spy, or if it fails.
PythonStack serve(const ReadPython& request, UniqueFd none);

// From the output of `py-spy dump --json`.
PythonStack parse_python_stack(std::string_view json, pid_t pid, pid_t tid);

}  // namespace pmix_watch::worker
