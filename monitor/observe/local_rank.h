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
    Stage stage = Stage::unconnected;
    std::optional<Instant> connected_at;
    bool stage_is_inferred = false;  // from a closed socket
    unsigned noted_layout = 0;       // of its program, when its libraries were last noted
    bool had_program = false;        // some process of it has used MPI
    std::optional<RankWatch> watch;  // only while the node makes no progress

    bool is_live() const { return !entry.ending; }
};

using LocalRanks = std::map<pid_t, LocalRank>;

}  // namespace pmix_watch
