// Watches the ranks that one launch has on this node, and only collects facts. It lives on the observer
// thread.
//
// One progressing rank clears the node. So while a tripwire on a known landmark keeps firing, that is the
// only probe. When it stays silent for a tick, every rank is examined until one progresses again.
#pragma once

#include "observe/inspector.h"
#include "observe/network_watch.h"
#include "observe/python_watch.h"
#include "observe/recorder_source.h"

namespace pmix_watch {

class NodeWatch {
public:
    explicit NodeWatch(LaunchSetup setup);

    struct Glance {
        Millis since_progress{};
        Millis next_look{};
        bool wired_up = false;  // every rank has reached its server
    };
    // The routine look. `stirred` says that processes have just come or gone.
    Glance glance(const Roster& roster, bool stirred);

    // A fresh look, for the judge. A progressing node's ranks get stacks only with `every_stack`.
    View survey(const Roster& roster, bool every_stack);
    // After the last rank has ended.
    View farewell(const Roster& roster);

    // The process of each live rank that a signal is meant for: the MPI program rather than its wrapper.
    std::vector<pid_t> programs(const Roster& roster);

private:
    void adopt(const Roster& roster);
    bool could_have_connected();
    void look_at_wireup(const Roster& roster);
    void look_at_progress(const Roster& roster);
    bool renew_sentinel();
    void post_sentinel(Landmark landmark);
    void examine(const Roster& roster);
    void read_ranks(const Roster& roster, bool only_unconnected);
    void rest();
    bool is_suspended(const Roster& roster) const;
    Millis advance_clock();
    Millis since(Millis then) const { return watch_clock_ - then + stopped_for_; }
    bool is_wired_up() const;
    View assemble(const Roster& roster, bool with_evidence);
    Condition condition_of(const LocalRank& rank);

    LaunchSetup setup_;
    Pace pace_;
    WorkerProcess worker_;
    StackReader reader_;
    NetworkWatch network_;
    Inspector inspector_;
    PythonWatch python_{worker_, pace_};
    TraceWatch trace_{setup_};
    LocalRanks ranks_;
    std::optional<std::map<std::string, std::string>> missing_facilities_;

    Instant next_wireup_look_;
    Millis wireup_interval_{};
    Instant next_progress_look_;
    unsigned quick_looks_ = 0;
    bool directories_inspected_ = false;
    bool trouble_inspected_ = false;
    Instant worker_last_needed_;

    // The watch clock stands still while the ranks are suspended, or all stopped.
    Instant last_look_;
    Millis watch_clock_{};
    Millis stopped_for_{};
    bool suspended_ = false;
    bool all_stopped_ = false;

    bool examining_ = false;
    bool ever_progressed_ = false;
    Millis last_progress_{};
    std::vector<Landmark> landmarks_;  // the latest first
    std::vector<std::unique_ptr<Tripwire>> sentinel_;
    uint64_t renewals_ = 0;
    Counter rdma_;
    Gauge rdma_gauge_{1 << 20};
};

}  // namespace pmix_watch
