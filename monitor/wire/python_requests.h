// The request for a Python thread's frames.
#pragma once

#include <sys/types.h>

#include "model/rank.h"

namespace pmix_watch::worker {

struct PythonStack {
    enum class Trouble : uint8_t {
        none,
        unknown_version,
        garbled,  // the structures make no sense: they changed meanwhile, or the build is an odd one
    };

    std::string interpreter;  // the path of the module that holds it; empty if the process has none
    std::string version;      // such as 3.12
    Trouble trouble = Trouble::none;
    std::vector<Frame> frames;          // innermost first, from the user's own code outwards
    std::string inside;                 // the library function that this code called
    std::string own_package;            // if the program is an installed one
    std::string exception;              // its type
    Call group_call;                    // that this code made
    bool awaits_batch = false;          // from a data loader's process
    bool fetches_batch = false;         // as such a worker
    Call polls_in;                      // a call that a library makes by asking again and again
    std::vector<Frame> library_frames;  // of the packages that the user's code has called
    bool has_loose_file = false;        // among its frames: one that nobody has installed
    PW_FIELDS(has_loose_file, polls_in, library_frames, interpreter, version, trouble, frames, inside,
              own_package, exception, group_call, awaits_batch, fetches_batch)
};

struct ReadPython {
    using Reply = PythonStack;
    pid_t pid = 0;
    pid_t tid = 0;
    bool or_main = true;
    PW_FIELDS(pid, tid, or_main)
};

}  // namespace pmix_watch::worker
