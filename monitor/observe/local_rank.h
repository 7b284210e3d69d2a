#pragma once

#include "model/roster.h"
#include "observe/rank_watch.h"

namespace pmix_watch {

// Everything that the observer keeps about one rank.
struct LocalRank {
    explicit LocalRank(const RankEntry& first) : entry(first), tree(first.pid) {}

    RankEntry entry;
    ProcessTree tree;
    std::set<uint64_t> sockets;  // inodes
    std::set<std::string> open_devices;
    Stage stage = Stage::unconnected;
    std::optional<Instant> connected_at;
    bool stage_is_inferred = false;  // from a closed socket
    std::pair<unsigned, size_t>
        noted;                 // its program's layout and the files known, when its libraries were last noted
    bool had_program = false;  // some process of it has used MPI
    bool program_is_client = false;  // of the PMIx server
    bool has_own_pmi = false;
    bool speaks_only_pmix = false;
    std::optional<RankWatch> watch;  // only while the node makes no progress

    // Then its stage must be told from the rank itself.
    bool has_unseen_server() const {
        return has_own_pmi || (entry.unwatched_socket != 0 && !speaks_only_pmix);
    }
    bool is_live() const { return !entry.ending; }
};

using LocalRanks = std::map<pid_t, LocalRank>;

}  // namespace pmix_watch
