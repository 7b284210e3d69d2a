#pragma once

#include "node/inspector.h"
#include "node/network_watch.h"

namespace pmix_watch {

// The ranks that one launch has on this node: their processes, their sockets and how far they have wired up.
class NodeRanks {
public:
    NodeRanks(WatchContext& context, StackReader& reader)
        : context_(context), reader_(reader), network_(context), inspector_(context, reader) {}

    void adopt(const Roster& roster);
    const Roster& roster() const { return roster_; }
    LocalRanks& all() { return ranks_; }
    NetworkWatch& network() { return network_; }
    Inspector& inspector() { return inspector_; }

    void read(bool only_unconnected);
    // Follows the wire-up while that lasts, and returns when to call again. `hurried` says that processes
    // have come.
    Instant look_at_wireup(bool hurried);
    bool is_wired_up() const;  // every rank has reached its server
    // Entering MPI_Init is progress too, and does not end wire-up.
    void note_progress();
    void report_lateness(const LocalRank& rank, View& view) const;
    bool progressed_after_wireup() const { return progressed_after_wireup_; }
    // Frees what read() reads again.
    void forget_details();

private:
    bool could_have_connected();
    void list_descriptors(LocalRank& rank);
    void learn_libraries(LocalRank& rank, bool may_ask);

    WatchContext& context_;
    StackReader& reader_;
    Roster roster_;
    LocalRanks ranks_;
    NetworkWatch network_;
    Inspector inspector_;
    std::map<pid_t, int> refusals_;  // in a row, of init's children that are not the user's
    Instant next_wireup_look_;
    Millis wireup_interval_{};
    bool progressed_after_wireup_ = false;
    Instant progressed_at_;
};

}  // namespace pmix_watch
