#pragma once

#include <memory>

#include "base/duration.h"
#include "base/unique_fd.h"
#include "model/rank.h"

namespace pmix_watch {

// Learns of the end of a process that is not a child, with its status, on any kernel from 4.18 on.
//
// The process connector reports both, but only to the node's own namespaces. In a container, the hang-up of a
// perf event wakes a thread of high priority instead, which reads the status from /proc before the parent
// reaps it. If it comes too late, the status is unknown, unless the kernel has kept it.
class ExitWatch {
public:
    static bool is_supported();

    explicit ExitWatch(pid_t pid);
    ExitWatch(const ExitWatch&) = delete;
    ExitWatch& operator=(const ExitWatch&) = delete;
    ~ExitWatch();

    // Becomes readable at the end. Negative if there was no such process.
    int fd() const;
    bool has_ended() const;
    // Also of a process that has been struck and has not ended yet, where the kernel tells.
    Exit exit() const;
    // When the end was seen, or else now. A process never has a later time than one that ended after it.
    Instant ended_at() const;

    struct Watched;

private:
    std::shared_ptr<Watched> watched_;
};

}  // namespace pmix_watch
