// Follows one thread of an MPI process: where it is, and whether it has made progress.
//
// A sample only shows where a thread was. That it has stayed in a call is proven in three looks: sample it,
// arm a tripwire on the return address, then sample it in the same call again while the wire is still silent.
#pragma once

#include <cerrno>
#include <cstring>

#include "linux/perf.h"
#include "process/local_rank.h"
#include "process/stack_reader.h"
#include "progress/copy_watch.h"
#include "progress/gpu_watch.h"
#include "progress/poll_watch.h"

namespace pmix_watch {

// What every watcher needs at one look. `now` is on the node's watch clock, which stops while it is paused.
struct Look {
    Kernel& kernel;
    StackReader& reader;
    Turns& turns;
    const Identity& user;
    Pace pace;
    Millis now;
    Millis interval;  // since the last look
};

bool sleeps_on_a_file(Kernel& kernel, pid_t pid, pid_t tid, const proc::ThreadStatus& status);

// The doubt that arises when the kernel refuses a probe.
inline constexpr const char* no_breakpoint = "no hardware breakpoint can be set";

// By errno. A thread that has just exited is no cause for doubt.
inline void note_refusal(const char* what, std::string& doubt) {
    if (const int error = errno; error != ESRCH) doubt = std::string(what) + ": " + std::strerror(error);
}

enum class Doing : uint8_t {
    unsettled,  // not pinned down yet
    helping,    // a runtime's own thread
    waiting,
    polling,
    outside,
};

// What one look saw of a thread.
struct ThreadSeen {
    enum class Progress : uint8_t { none, init, call };

    pid_t pid = 0, tid = 0;
    Doing doing = Doing::helping;
    Position position;
    Millis held_since{}, last_polled{};
    std::optional<proc::SystemCall> sleep;
    Progress progress = Progress::none;
    std::optional<Landmark> landmark;
    bool tripped = false;  // as RankSeen's
    std::string doubt;

    proc::Nanos cpu{};  // since the look before, as are the next five
    bool ran = false;
    size_t samples = 0;
    std::vector<Transfer> transfers;
    bool copies = false;  // in its call
    bool slept_on_a_file = false;

    std::optional<Millis> awaits_gpu_since;
    bool starves = false;
    bool counts_as_work = false;
    bool stays_in_gpu_library = false;
    bool could_call_mpi = false;  // by any place at which it was seen
    bool was_in_group = false;

    bool sleeps_outside() const { return doing == Doing::outside && counts_as_work; }
    // And not merely until another thread wakes it.
    bool sleeps_on_an_event() const { return sleeps_outside() && !(sleep && sleep->waits_for_sibling); }
    // By what its call is, whatever it sleeps on.
    bool may_be_woken() const {
        return doing == Doing::waiting && (counts_as_work || position.call.reaches_other_launches());
    }
};

class ThreadWatch {
public:
    ThreadWatch(pid_t pid, pid_t tid, Turns& turns) : pid_(pid), tid_(tid), ticket_(turns) {}

    // `entries` are where a thread outside MPI may enter it, likeliest first. A foremost thread is
    // likely to, so it keeps its probes while others take turns.
    ThreadSeen look(const Look& look, const Process& process, const proc::ThreadStatus& status,
                    const worker::EntryPoints& entries, bool is_foremost);
    bool has_tripped() const;  // since the last look
    void drop_probes();

private:
    struct Wait {
        Position call;
        std::vector<std::unique_ptr<Tripwire>> wires;
        bool confirmed = false;
        bool last_slept_elsewhere = false;  // than on a file
        CopyWatch copy;
    };
    // Since when it has been ready to run without a break.
    struct Queued {
        Millis since{};
        proc::Nanos cpu{};
        uint64_t sleeps = 0, preemptions = 0;
    };

    void follow_samples(const Look& look, const Process& process, const proc::ThreadStatus& status,
                        ThreadSeen& seen);
    std::vector<Position> read_positions(const Look& look, const Process& process,
                                         const proc::ThreadStatus& status, ThreadSeen& seen);
    void follow(const Position& position, const Look& look, ThreadSeen& seen);
    void follow_file_sleeps(const Look& look, const proc::ThreadStatus& status, ThreadSeen& seen);
    void follow_turns_on_a_core(const Look& look, const proc::ThreadStatus& status, proc::Nanos cpu);
    void check_wires(Millis now, ThreadSeen& seen);
    void end_wait(Millis now, ThreadSeen& seen);
    void note_progress(const Call& call, uint64_t address, ThreadSeen& seen);
    bool take_turn(bool is_foremost);
    void arm_wait(Kernel& kernel, std::string& doubt);
    void arm_entries(Kernel& kernel, const std::vector<uint64_t>& entry_points, std::string& doubt);
    void restart_sampler(const Look& look, ThreadSeen& seen);
    Doing conclude(bool is_in_doubt) const;

    pid_t pid_;
    pid_t tid_;
    Turns::Ticket ticket_;
    bool wants_probes_ = false;
    Counter cpu_;
    Counter sleeps_;

    // A thread that has not run gives no samples, so these hold until it does.
    Position position_;
    bool asleep_at_position_ = false;  // it has not run since it was read there
    std::optional<proc::SystemCall> sleep_;
    bool idles_in_openmp_ = false;
    bool called_back_ = false;
    bool stays_in_gpu_library_ = false;
    std::vector<uint64_t> calls_nearby_;  // where it last slept

    std::optional<Queued> queued_;
    bool starves_ = false;
    bool was_in_group_ = false;
    bool could_call_mpi_ = false;
    unsigned unreadable_in_a_row_ = 0;

    std::unique_ptr<Sampler> sampler_;
    std::optional<Wait> wait_;
    Millis held_since_{};
    std::vector<std::unique_ptr<Tripwire>> entries_;
    size_t rotation_ = 0;
    PollWatch polls_;
    GpuWatch gpu_;
};

}  // namespace pmix_watch
