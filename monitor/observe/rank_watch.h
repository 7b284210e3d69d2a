// Sums a rank's processes and threads up into one of the six states, and keeps its clocks.
#pragma once

#include "model/view.h"
#include "observe/thread_watch.h"

namespace pmix_watch {

// What the node knows about a rank that its own processes do not show.
struct Surroundings {
    uint64_t tcp_bytes = 0;  // moved by its sockets since the last look
    bool rdma_moves = false;
    bool spoke_to_server = false;
    bool spoke_pmi = false;  // since the last look
};

// Lives for one stretch without progress.
class RankWatch {
public:
    explicit RankWatch(Millis now) : last_busy_(now), last_alive_(now), last_unheld_(now) {}

    void look(const Look& look, const ProcessTree& tree, const std::vector<Landmark>& known,
              const Surroundings& around);

    bool progressed() const { return progressed_; }
    std::optional<Landmark> landmark() const { return landmark_; }
    bool is_settled() const { return settled_; }
    bool can_connect_out() const { return can_connect_out_; }
    Millis last_busy() const { return last_busy_; }
    Millis last_alive() const { return last_alive_; }
    Millis last_unheld() const { return last_unheld_; }  // like last_alive(), with polling as waiting
    Millis state_since() const { return state_since_; }
    bool may_be_woken() const { return may_be_woken_; }
    std::pair<pid_t, pid_t> shown_thread() const { return {shown_pid_, shown_tid_}; }

    // Without stage and stack.
    const Condition& condition() const { return condition_; }
    std::vector<Frame> stack(StackReader& reader, const ProcessTree& tree) const;

private:
    struct Program {
        unsigned image = 0;
        unsigned layout = 0;
        worker::EntryPoints entry_points;
        std::map<pid_t, ThreadWatch> threads;
        Counter cpu;
    };
    struct Tally;

    void look_at_process(const Look& look, const Process& process, const std::vector<Landmark>& known,
                         Tally& tally);
    void tally_thread(const ThreadWatch& thread, const Process& process, Tally& tally);
    Reason why_busy(const Look& look, const Tally& tally, const Surroundings& around, bool& busy);
    void conclude(const Look& look, const Tally& tally, const Surroundings& around);
    void explain(const ProcessTree& tree, const Tally& tally, const Surroundings& around);

    std::map<pid_t, Program> programs_;   // the processes that use MPI
    std::map<pid_t, uint64_t> runnable_;  // threads that were, with their voluntary switches
    Counter other_cpu_;
    Counter io_;
    Counter faults_;
    Gauge fault_gauge_{32};
    Gauge cpu_gauge_{0.01 * 1e9};  // 1% of a core, in nanoseconds
    Gauge io_gauge_{32 * 1024};
    Gauge transfer_gauge_{256};  // above keep-alives, below any real transfer

    Condition condition_;
    bool progressed_ = false;
    bool settled_ = false;
    bool can_connect_out_ = false;
    std::optional<Landmark> landmark_;
    std::optional<std::pair<Millis, Reason>> last_work_;
    Millis last_busy_;
    Millis last_alive_;
    Millis last_unheld_;
    bool may_be_woken_ = false;
    Millis state_since_{};
    pid_t shown_pid_ = 0;
    pid_t shown_tid_ = 0;
    std::vector<uint64_t> shown_trail_;
};

}  // namespace pmix_watch
