#pragma once

#include "node/abort_watch.h"
#include "node/node_ranks.h"
#include "observe/exit_traps.h"
#include "process/stack_reader.h"
#include "progress/progress_source.h"
#include "sampling/rank_sampler.h"

namespace pmix_watch {

// Watches the ranks that one launch has on this node, and puts what its parts have seen into a view.
class NodeWatch {
public:
    NodeWatch(Commons& commons, LaunchSetup setup);
    NodeWatch(const NodeWatch&) = delete;
    NodeWatch& operator=(const NodeWatch&) = delete;
    ~NodeWatch();

    struct Seen {
        Millis since_progress{};  // or since a pause began, which is to be told too
        Millis next_look{};
        bool wired_up = false;       // every rank has reached its server
        std::vector<pid_t> members;  // processes that are in a group
    };
    // The routine look. `hurried` says that processes have just come.
    Seen look(const Roster& roster, bool hurried);
    // A fresh look, for the judge. A progressing node's ranks get stacks only with `every_stack`.
    View survey(const Roster& roster, bool every_stack);
    RankSampler& sampler(const Roster& roster);
    Millis sample() { return sampler_.sample(); }
    // After the last rank has ended.
    View last_view(const Roster& roster);

    // The process of each live rank that a signal is meant for: the MPI program rather than its wrapper.
    std::vector<pid_t> programs(const Roster& roster);
    // The same, with a trap at each one's exit.
    std::vector<pid_t> prepare_for_signal(const Roster& roster, int signal);
    // Returns the processes that they have stopped.
    std::vector<pid_t> clear_traps() { return traps_.clear(); }
    // Of the programs that are stopped. Returns whether any had output that was not flushed.
    bool rescue_output(const Roster& roster);

private:
    Millis still_for() const;
    void rest();
    const Process* program_of(LocalRank& rank) const;
    View view(bool after_trouble, Millis patience_with_lines);

    WatchContext context_;
    StackReader& reader_ = context_.commons.stacks;
    NodeRanks ranks_{context_, reader_};
    AbortWatch aborts_{context_};
    ExitTraps traps_{context_};
    RankSampler sampler_{context_, ranks_};
    std::vector<std::unique_ptr<ProgressSource>> sources_;
    bool trouble_inspected_ = false;
    Instant rested_at_;
};

}  // namespace pmix_watch
