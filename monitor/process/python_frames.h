// Replaces the interpreter's frames in the stack of a Python rank with the script's.
#pragma once

#include "model/facts.h"
#include "process/local_rank.h"

namespace pmix_watch {

// Also names the exception that the rank handles. Returns why not, if it has a Python that cannot be read.
std::optional<fact::Blind> add_python_frames(StackReader& reader, const LocalRank& rank,
                                             Condition& condition);

// Python's frames among those of `native` that are the user's own. `code` is the process's.
std::vector<Frame> mixed_stack(const std::vector<Frame>& native, const worker::PythonStack& python,
                               const std::vector<Mapping>& code);

}  // namespace pmix_watch
