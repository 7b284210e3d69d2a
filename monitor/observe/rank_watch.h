// Sums a rank's processes and threads up into the signs from which the judge tells its state.
#pragma once

#include <functional>

#include "judge/rank_state.h"
#include "model/view.h"
#include "observe/advance_watch.h"
#include "observe/frame_reader.h"
#include "observe/init_watch.h"
#include "observe/thread_watch.h"
#include "observe/training_watch.h"

namespace pmix_watch {

// What a thread sleeps on, as far as that matters to the rule.
enum class Awaited : uint8_t {
    unknown,  // a timer, a futex or several descriptors
    device,
    outside,       // a file lock, a named semaphore, a FIFO or a socket that is not the launch's own
    local_socket,  // as the one to a PMI server
    other_descriptor,
};

// What the node knows about a rank that its own processes do not show.
struct Surroundings {
    uint64_t tcp_bytes = 0;  // moved by its sockets since the last look
    bool rdma_moves = false;
    bool spoke_to_server = false;
    bool spoke_pmi = false;  // since the last look
    bool pmi_is_unseen = false;
    bool has_initialized = false;   // its topmost program
    bool own_step_works = false;    // one that it started
    uint64_t departed_clients = 0;  // of the node's PMIx server, so far
    bool has_device = false;        // whose work nothing counts
    OwnOutput& output;
    std::function<Awaited(const Process&, const proc::SystemCall&)> awaited;
};

// Lives for one stretch without progress.
class RankWatch {
public:
    RankWatch(Millis now, Turns& turns) : share_(turns), standing_(RankStanding::at_start(now)) {}

    void look(const Look& look, const ProcessTree& tree, const std::vector<Landmark>& known,
              const Surroundings& around);

    bool progressed() const { return progressed_; }
    std::optional<Landmark> landmark() const { return landmark_; }
    bool is_settled() const { return !signs_.unsettled || signs_.stopped || signs_.traced; }
    bool is_blocked_outside() const { return is_blocked_outside_; }  // though inside MPI
    bool can_connect_out() const { return can_connect_out_; }
    const RankStanding& standing() const { return standing_; }
    Millis held_for() const { return looked_at_ - standing_.last_unheld; }
    bool may_be_woken() const { return signs_.may_be_woken || has_sleeping_thread_; }
    bool is_in_torch() const { return training_.is_in_torch(); }
    bool awaits_nccl() const { return awaits_nccl_; }
    bool has_tripped() const;
    void drop_probes();
    void add_facts(Rank rank, const std::string& node, View& view) const;
    std::pair<pid_t, pid_t> shown_thread() const { return {shown_pid_, shown_tid_}; }

    // Without stage and stacks.
    const Condition& condition() const { return condition_; }
    void add_stacks(FrameReader& reader, const ProcessTree& tree, Condition& condition) const;

private:
    struct Program {
        unsigned image = 0;
        unsigned layout = 0;
        Millis listed_at{};
        bool was_unreadable = false;  // at the last look
        worker::EntryPoints entry_points;
        std::map<pid_t, ThreadWatch> threads;
        Counter cpu;
    };
    struct Tally;

    void look_at_process(const Look& look, const Process& process, const std::vector<Landmark>& known,
                         const Surroundings& around, Tally& tally);
    void conclude(const Look& look, const RankSigns& signs);
    void stand_back(const Look& look);
    void list_entry_points(const Look& look, const Process& process, Program& program, Tally& tally);
    void note_uninterruptible(const Kernel& kernel, const Process& process, pid_t tid,
                              const proc::ThreadStatus& status, Tally& tally);
    void tally_thread(const ThreadWatch& thread, const Process& process, Tally& tally);
    void tally_training(const Look& look, const ProcessTree& tree, Tally& tally);
    void weigh(const Look& look, const ProcessTree& tree, Tally& tally, const Surroundings& around);
    void explain(const Look& look, const ProcessTree& tree, const Tally& tally, const Surroundings& around);

    Turns::Share share_;
    std::map<pid_t, Program> programs_;   // the processes that use MPI or PyTorch
    std::map<pid_t, uint64_t> runnable_;  // threads that were, with their voluntary switches
    InitWatch inits_;
    AdvanceWatch advances_;
    TrainingWatch training_;
    bool awaits_nccl_ = false;  // and no thread waits in a call
    Counter other_cpu_;
    Counter io_;
    Counter faults_;
    Gauge fault_gauge_{32};
    Gauge cpu_gauge_{0.01 * 1e9};  // 1% of a core, in nanoseconds
    Gauge io_gauge_{32 * 1024};
    Gauge transfer_gauge_{256};  // above keep-alives, below any real transfer

    Condition condition_;
    bool progressed_ = false;
    bool can_connect_out_ = false;
    std::optional<Landmark> landmark_;
    RankSigns signs_;
    bool is_blocked_outside_ = false;
    bool has_sleeping_thread_ = false;
    std::vector<Fact> facts_;
    std::map<pid_t, uint64_t> uninterruptible_;  // as runnable_
    RankStanding standing_;
    Millis looked_at_ = standing_.last_unheld;
    pid_t shown_pid_ = 0;
    pid_t shown_tid_ = 0;
    std::vector<uint64_t> shown_trail_;
    std::vector<uint64_t> main_trail_;
};

}  // namespace pmix_watch
