#pragma once

#include "base/unique_fd.h"
#include "model/rank.h"

namespace pmix_watch {

// Becomes readable when the process ends, which then need not be a child for its status to be known.
class ExitWatch {
public:
    explicit ExitWatch(pid_t pid);
    int fd() const { return pidfd_.get(); }
    bool has_ended() const;
    Exit exit() const;
    UniqueFd copy_of_descriptor(int fd) const;

private:
    pid_t pid_;
    UniqueFd pidfd_;
};

}  // namespace pmix_watch
