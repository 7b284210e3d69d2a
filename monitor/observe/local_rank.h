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
    // Its program's layout and the files known, when its libraries were last noted.
    std::pair<unsigned, size_t> noted;
    bool had_program = false;        // some process of it has used MPI
    bool program_is_client = false;  // of the PMIx server
    bool has_own_pmi = false;
    bool speaks_only_pmix = false;
    bool trains = false;  // it was seen in torch.distributed
    worker::Membership membership;
    std::optional<Rank> rank_in_group;
    // Of a rank that trains, as the node last stood still. It is dropped when the rank goes on.
    std::optional<Condition> last_seen;
    std::optional<Millis> hidden_since;  // by the watch clock, while failed reads hide what it runs
    std::optional<RankWatch> watch;      // only while the node makes no progress

    // Then its stage must be told from the rank itself.
    bool has_unseen_server() const {
        return has_own_pmi || (entry.unwatched_socket != 0 && !speaks_only_pmix);
    }
    Stage shown_stage() const { return trains ? Stage::connected : stage; }
    // The process of the thread that says most about the rank, and that thread.
    std::pair<const Process*, pid_t> shown_thread() const {
        const auto [pid, tid] = watch ? watch->shown_thread() : std::pair(0, 0);
        const auto process = std::ranges::find(tree.processes(), pid, &Process::pid);
        return {process != tree.processes().end() ? &*process : nullptr, tid};
    }
    bool is_live() const { return !entry.ending; }
};

using LocalRanks = std::map<pid_t, LocalRank>;

}  // namespace pmix_watch
