#pragma once

#include <set>

#include "observe/process.h"
#include "observe/watch_context.h"

namespace pmix_watch {

// A handle on a mapped file that does not touch its file system.
UniqueFd mapped_file(const proc::Reader& proc, pid_t pid, const Mapping& mapping);

// Has a worker read the stacks of a job's processes. This is where the trust rules stand: only processes that
// the user could debug are read, that is checked again afterwards, and replies are checked before they are
// used.
class StackReader {
public:
    explicit StackReader(WatchContext& context) : context_(context) {}

    // One position for each snapshot; of place `unknown` if anything fails.
    std::vector<Position> locate(const Process& process, std::vector<Snapshot> snapshots);
    std::vector<Frame> describe(const Process& process, const std::vector<uint64_t>& trail);
    std::optional<worker::EntryPoints> entry_points(const Process& process);
    // What a worker that has left was told.
    void forget_worker();

private:
    bool attach(const Process& process);
    template <class Request>
    std::optional<typename Request::Reply> ask(const Process& process, const Request& request, int fd = -1);

    WatchContext& context_;
    unsigned generation_ = 0;
    std::set<std::string> files_;
    std::map<pid_t, unsigned> layouts_;
    std::map<unsigned, Instant> failures_;  // by image
};

}  // namespace pmix_watch
