#pragma once

#include <map>
#include <set>

#include "linux/node_kernel.h"
#include "process/process.h"
#include "wire/worker.h"

namespace pmix_watch {

// A handle on a mapped file that does not touch its file system.
UniqueFd mapped_file(const proc::Reader& proc, pid_t pid, const Mapping& mapping);

// Has a worker read the stacks of a job's processes. This is where the trust rules stand: only processes that
// the user could debug are read, that is checked again afterwards, and replies are checked before they are
// used.
class StackReader {
public:
    StackReader(Kernel& kernel, Worker& worker, Identity user)
        : kernel_(kernel), worker_(worker), user_(std::move(user)) {}

    // One position for each snapshot; of place `unknown` if anything fails.
    std::vector<Position> locate(const Process& process, std::vector<Snapshot> snapshots);
    worker::Describe::Reply name_at(const Process& process, const worker::Describe& where);  // without lines
    // With `or_main`, a thread that runs none of the user's code gives way to the main one.
    worker::PythonStack python_stack(const Process& process, pid_t tid,
                                     bool or_main = true);  // empty if it has no Python
    std::string bytes_at(const Process& process, uint64_t address);
    std::optional<worker::EntryPoints> entry_points(const Process& process);
    std::optional<fact::Unfinished> oldest_operation(const Process& process, std::vector<uint64_t> objects);
    std::optional<worker::Membership> membership(const Process& process);
    uint64_t address_of_exit(const Process& process);  // 0 if unknown
    bool rescue_output(const Process& process);        // whether there was any
    // Has the worker tell what those of the process's files are that were not seen before.
    void learn_files(const Process& process) { add_files(process, true); }
    const worker::FileKind* kind_of(const Mapping& mapping) const;  // null unless known to have entry points

    const GroupRuntime* runtime_of(const Mapping& mapping) const;
    size_t files_known() const { return kinds_.size(); }

    // Gives one of the process's files to another worker.
    bool lend_file(Worker& worker, const Process& process, const Mapping& mapping, Millis patience) const;
    // What a worker that has left was told.
    void forget_worker();

private:
    bool add_files(const Process& process, bool only_unknown);
    bool attach(const Process& process);
    UniqueFd other_user_namespace(const Process& process) const;
    std::pair<worker::AddFile, UniqueFd> file_request(const Process& process, const Mapping& mapping) const;
    template <class Request>
    std::optional<typename Request::Reply> ask(const Process& process, const Request& request, int fd = -1);

    Kernel& kernel_;
    Worker& worker_;
    const Identity user_;
    unsigned generation_ = 0;
    std::set<std::string> files_;  // that the worker has
    std::map<std::string, worker::FileKind> kinds_;
    std::map<pid_t, unsigned> layouts_;
    size_t mappings_ = 0;                   // in those
    std::map<unsigned, Instant> failures_;  // by image
};

}  // namespace pmix_watch
