// Follows one thread of an MPI process: where it is, and whether it has made progress.
//
// A sample only shows where a thread was. That it has stayed in a call is proven in three looks: sample it,
// arm a tripwire on the return address, then sample it in the same call again while the wire is still silent.
#pragma once

#include "linux/perf.h"
#include "observe/allowance.h"
#include "observe/copy_watch.h"
#include "observe/poll_watch.h"
#include "observe/stack_reader.h"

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

// An instruction that a thread reaches only by starting a communication.
struct Landmark {
    pid_t pid = 0;
    pid_t tid = 0;
    uint64_t address = 0;
};

bool sleeps_on_a_file(Kernel& kernel, pid_t pid, pid_t tid, const proc::ThreadStatus& status);

class ThreadWatch {
public:
    enum class Doing : uint8_t {
        unsettled,  // not pinned down yet
        helping,    // MPI's own thread
        waiting,
        polling,
        outside,
    };

    ThreadWatch(pid_t pid, pid_t tid, Turns& turns) : pid_(pid), tid_(tid), ticket_(turns) {}

    // `entry_points` are where a thread outside MPI may enter it, likeliest first. A foremost thread is
    // likely to, so it keeps its probes while others take turns.
    void look(const Look& look, const Process& process, const proc::ThreadStatus& status,
              const std::vector<uint64_t>& entry_points, bool is_foremost);

    void drop_probes();

    pid_t tid() const { return tid_; }

    // All of these describe the last look.
    Doing doing() const { return doing_; }
    bool progressed() const { return progress_ != Progress::none; }
    bool only_initialized() const { return progress_ == Progress::init; }
    std::optional<Landmark> landmark() const { return landmark_; }
    proc::Nanos cpu_used() const { return cpu_used_; }
    bool counts_as_work() const;
    bool may_be_woken_from_outside() const;  // by what its call is, whatever it sleeps on
    bool copies() const { return copies_; }  // in its call
    bool starves() const { return doing_ == Doing::waiting && starves_; }
    const std::vector<Transfer>& transfers() const { return transfers_; }
    bool sleeps_outside() const { return doing_ == Doing::outside && !idles_in_openmp_; }
    bool sleeps_on_an_event() const;  // outside MPI, and not merely until another thread wakes it
    const std::optional<proc::SystemCall>& sleep() const { return sleep_; }
    // A wire has fired, so it has started a call or returned from one. An exception passes the wires by.
    bool has_tripped() const;
    bool slept_on_a_file() const { return slept_on_a_file_; }  // since the look before
    bool was_in_torch() const { return was_in_torch_; }
    bool stays_in_gpu_library() const { return stays_in_gpu_library_; }
    bool could_call_mpi() const { return could_call_mpi_; }
    const Position& position() const;
    Millis held_since() const { return doing_ == Doing::polling ? polls_.since() : held_since_; }
    Millis last_polled() const { return polls_.last_polled(); }
    const std::string& doubt() const { return doubt_; }

private:
    enum class Progress : uint8_t { none, init, call };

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

    std::vector<Position> read_positions(const Look& look, const Process& process,
                                         const proc::ThreadStatus& status);
    void follow(const Position& position, const Look& look);
    void follow_file_sleeps(const Look& look, const proc::ThreadStatus& status);
    void follow_turns_on_a_core(const Look& look, const proc::ThreadStatus& status);
    void check_wires(Millis now);
    void end_wait(Millis now);
    void note_call(std::string_view call);
    void note_progress(std::string_view call, uint64_t address);
    bool take_turn(bool is_foremost);
    void arm_wait(Kernel& kernel);
    void arm_entries(Kernel& kernel, const std::vector<uint64_t>& entry_points);
    void restart_sampler(const Look& look);
    Doing conclude() const;

    pid_t pid_;
    pid_t tid_;
    Turns::Ticket ticket_;
    bool wants_probes_ = false;
    Doing doing_ = Doing::unsettled;
    Progress progress_ = Progress::none;
    std::optional<Landmark> landmark_;
    std::string doubt_;

    Counter cpu_;
    Counter sleeps_;
    proc::Nanos cpu_used_{};
    bool ran_ = true;
    bool asleep_at_position_ = false;  // it has not run since it was read there
    std::optional<proc::SystemCall> sleep_;
    size_t samples_ = 0;  // at the last look
    std::vector<Transfer> transfers_;
    std::optional<Queued> queued_;
    bool starves_ = false;
    bool copies_ = false;
    bool idles_in_openmp_ = false;
    bool called_back_ = false;
    bool tripped_ = false;
    bool slept_on_a_file_ = false;
    bool was_in_torch_ = false;
    bool stays_in_gpu_library_ = false;
    bool could_call_mpi_ = false;  // by any place at which it was seen
    unsigned unreadable_in_a_row_ = 0;
    Position position_;

    std::unique_ptr<Sampler> sampler_;
    std::optional<Wait> wait_;
    std::vector<std::unique_ptr<Tripwire>> entries_;
    std::vector<uint64_t> calls_nearby_;  // where it last slept
    size_t rotation_ = 0;
    PollWatch polls_;
    Millis held_since_{};
};

}  // namespace pmix_watch
