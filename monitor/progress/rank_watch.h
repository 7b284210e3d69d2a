// Sums a rank's processes and threads up into the signs from which the judge tells its state.
#pragma once

#include <functional>

#include "judge/rank_state.h"
#include "progress/advance_watch.h"
#include "progress/init_watch.h"
#include "progress/queue_watch.h"

namespace pmix_watch {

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
    const GroupRuntime* runtime = nullptr;  // in whose group it was seen before
    Call polls_in;  // by its trainer's script, whose every question to the store returns
};

// Lives for one stretch without progress.
class RankWatch {
public:
    RankWatch(Millis now, Turns& turns) : share_(turns), standing_(RankStanding::at_start(now)) {}

    RankSeen look(const Look& look, const ProcessTree& tree, const std::vector<Landmark>& known,
                  const Surroundings& around);
    bool has_tripped() const;  // since the last look
    void drop_probes();

private:
    // A process that uses MPI or a GroupRuntime.
    struct Program {
        unsigned image = 0;
        unsigned layout = 0;
        Millis listed_at{};
        bool was_unreadable = false;  // at the last look
        worker::EntryPoints entry_points;
        std::map<pid_t, ThreadWatch> threads;
        std::map<pid_t, QueueWatch> queues;
        Counter cpu;
    };
    struct Tally;

    void look_at_process(const Look& look, const Process& process, const std::vector<Landmark>& known,
                         const Surroundings& around, bool can_pause, Tally& tally);
    void list_entry_points(const Look& look, const Process& process, Program& program, Tally& tally);
    worker::EntryPoints entries_of(const Process& process, const std::vector<Landmark>& known,
                                   const Tally& tally);
    void look_at_member(const Look& look, const Process& process, const ThreadSeen& thread,
                        bool has_communicated, Tally& tally);
    void note_uninterruptible(const Kernel& kernel, const Process& process, pid_t tid,
                              const proc::ThreadStatus& status, Tally& tally);
    void weigh(const Look& look, const ProcessTree& tree, Tally& tally, const Surroundings& around);
    RankSeen conclude(const Look& look, const RankSigns& signs, RankSeen seen);
    void explain(const Look& look, const ProcessTree& tree, const Tally& tally, const Surroundings& around,
                 RankSeen& seen) const;

    Turns::Share share_;
    std::map<pid_t, Program> programs_;
    std::map<pid_t, uint64_t> runnable_;         // threads that were, with their voluntary switches
    std::map<pid_t, uint64_t> uninterruptible_;  // likewise
    InitWatch inits_;
    AdvanceWatch advances_;
    RankStanding standing_;
    const GroupRuntime* runtime_ = nullptr;  // once it is seen in a group
    std::optional<Millis> polls_since_;
    bool awaited_queue_ = false;
    bool can_connect_out_ = false;

    Counter other_cpu_;
    Counter io_;
    Counter faults_;
    Gauge fault_gauge_{32};
    Gauge cpu_gauge_{0.01 * 1e9};  // 1% of a core, in nanoseconds
    Gauge io_gauge_{32 * 1024};
    Gauge transfer_gauge_{256};         // above keep-alives, below any real transfer
    Gauge group_transfer_gauge_{4096};  // a group's libraries have more keep-alives
};

}  // namespace pmix_watch
