// Gathers the evidence for launch failures. Most of them are over in a second, so what only a live rank
// shows is taken early, and what costs something is taken only after trouble.
#pragma once

#include "observe/local_rank.h"

namespace pmix_watch {

class Inspector {
public:
    Inspector(const LaunchSetup& setup, WorkerProcess& worker) : setup_(setup), worker_(worker) {}

    // Its libraries, its container and its descriptors.
    void note_rank(LocalRank& rank, const Roster& roster);
    void note_descriptors(const LocalRank& rank, const Process& process, size_t open);

    void inspect_directories(const Roster& roster);
    void inspect_versions();
    void inspect_after_trouble(const Roster& roster, bool wired_up);
    // For ranks that ended before their libraries could be seen.
    void inspect_program(const Roster& roster);

    bool saw_mpi() const { return saw_mpi_; }
    void report(View& view) const;

private:
    void note_container(const LocalRank& rank, const Process& process, const Roster& roster);
    void add(const Fact& fact, const Members& members);
    template <class Request>
    void ask(const Request& request, std::initializer_list<Topic> expected, const Members& members,
             int fd = -1);
    Members member(const LocalRank& rank) const { return Members::of_rank(rank.entry.rank, setup_.node); }
    Members here() const { return Members::of_node(setup_.node); }

    const LaunchSetup& setup_;
    WorkerProcess& worker_;
    Facts facts_;
    bool saw_mpi_ = false;
    std::map<std::string, UniqueFd> unversioned_;  // libraries, by path
};

}  // namespace pmix_watch
