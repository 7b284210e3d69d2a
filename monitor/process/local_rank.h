#pragma once

#include "model/roster.h"
#include "process/process.h"
#include "process/watch_context.h"

namespace pmix_watch {

// An instruction that a thread reaches only by starting a communication.
struct Landmark {
    pid_t pid = 0;
    pid_t tid = 0;
    uint64_t address = 0;
};

// What one examination saw of a rank.
struct RankSeen {
    Millis at{};  // on the watch clock
    RankStanding standing;
    Condition condition;           // without stage and stacks
    std::map<Fact, Millis> facts;  // with their ages
    bool progressed = false;
    bool tripped = false;  // it has started a call or returned from one; an exception passes the wires by
    std::optional<Landmark> landmark;
    bool is_settled = true;
    bool is_blocked_outside = false;  // though inside MPI
    bool may_be_woken = false;
    bool can_connect_out = false;
    const GroupRuntime* runtime = nullptr;  // in whose group it is
    std::vector<Landmark> failure_marks;    // where its helpers would go if an operation failed
    bool awaits_queue = false;              // and no thread waits in a call

    // The thread whose stack says most about the rank, and a main thread outside MPI beside it.
    pid_t shown_pid = 0;
    pid_t shown_tid = 0;
    std::vector<uint64_t> trail, main_trail;
    std::vector<pid_t> script_threads;  // the first few others of its trainer that interpret code
    std::vector<pid_t> members;         // its processes that have a group's threads
    pid_t second_tid = 0;               // as Condition::second_call
    std::vector<uint64_t> second_trail;
};

// Everything that the observer keeps about one rank.
struct LocalRank {
    explicit LocalRank(const RankEntry& first) : entry(first), tree(first.pid) {}

    RankEntry entry;
    ProcessTree tree;
    std::set<uint64_t> sockets, program_sockets;  // inodes
    std::set<std::string> open_devices;
    Stage stage = Stage::unconnected;
    std::optional<Instant> connected_at;
    bool stage_is_inferred = false;  // from a closed socket
    // Its program's layout and the files known, when its libraries were last noted.
    std::pair<unsigned, size_t> noted;
    bool had_program = false;  // some process of it has used MPI
    bool has_own_pmi = false;
    bool speaks_only_pmix = false;
    const GroupRuntime* runtime = nullptr;  // once it was seen in a group
    worker::Membership membership;
    bool knows_its_number = false;
    std::optional<Rank> rank_in_group;  // if that is to be used
    // Of a rank that trains, as the node last stood still. It is dropped when the rank goes on.
    std::optional<Condition> last_seen;
    std::optional<Millis> hidden_since;  // by the watch clock, while failed reads hide what it runs
    std::optional<RankSeen> seen;        // only while the node makes no progress

    // Then its stage must be told from the rank itself.
    bool has_unseen_server() const {
        return has_own_pmi || (entry.unwatched_socket != 0 && !speaks_only_pmix);
    }
    Stage shown_stage() const { return runtime != nullptr ? Stage::connected : stage; }
    // The process of the thread that says most about the rank, and that thread.
    std::pair<const Process*, pid_t> shown_thread() const {
        const auto [pid, tid] = seen ? std::pair(seen->shown_pid, seen->shown_tid) : std::pair(0, 0);
        const auto process = std::ranges::find(tree.processes(), pid, &Process::pid);
        return {process != tree.processes().end() ? &*process : nullptr, tid};
    }
    bool is_live() const { return !entry.ending; }
};

using LocalRanks = std::map<pid_t, LocalRank>;

}  // namespace pmix_watch
