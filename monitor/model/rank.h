// What can be said of one rank.
#pragma once

#include <compare>
#include <cstdint>
#include <optional>
#include <string>
#include <vector>

#include "base/duration.h"
#include "model/call.h"

namespace pmix_watch {

enum class Rank : uint32_t {};
inline uint32_t number(Rank rank) {
    return static_cast<uint32_t>(rank);
}

// Ranks that were spawned have a world of their own, and its number counts in units of this.
inline constexpr uint32_t ranks_per_world = 1 << 24;

enum class RankState : uint8_t { gone, waiting, idle, polling, busy, paused };

// How far the rank has come with its PMI or PMIx server.
enum class Stage : uint8_t { unconnected, connected, finalized };

// Why the rank is in its state, where that is not plain.
enum class Reason : uint8_t {
    none,
    progressing,  // its node was seen to progress, so nobody looked closer
    stopped,      // by a signal
    traced,       // by a debugger
    suspended,    // frozen by Slurm, or its launcher is stopped
    file_system,  // blocked in one
    dumping_core,
    data_moves,     // inside MPI, with bytes on the wire
    callback,       // MPI has called the application back
    other_thread,   // one thread waits in MPI while another works
    open_ended,     // it waits, but something outside the launch could end that
    program_ended,  // the MPI program has left and its wrapper has not
    unseen,         // gone before it could be seen
};

// What makes a rank busy, where it does not compute.
enum class Work : uint8_t {
    none,
    new_data,  // it reads or writes further
    device,    // it waits for one
    starved,   // inside MPI it is queued for a core, and gets next to none
};

// What a sleep is on, where that calls for advice of its own.
enum class Obstacle : uint8_t { other, file_lock, semaphore, display };

// What a rank's state has been. Times are on the node's watch clock, which stops while the launch is paused.
struct RankStanding {
    RankState state = RankState::busy;
    Reason reason = Reason::none;
    Millis since{};
    Millis last_busy{};    // or polling
    Millis last_alive{};   // anything but waiting
    Millis last_unheld{};  // anything but waiting or polling
    std::optional<Millis> last_sleeper;
    std::optional<Millis> last_advance;
    std::optional<std::pair<Millis, Reason>> last_work;

    static RankStanding at_start(Millis now) {
        return {.last_busy = now, .last_alive = now, .last_unheld = now};
    }
};

struct Exit {
    enum class Kind : uint8_t { code, signal, unknown };
    Kind kind = Kind::unknown;
    int value = 0;

    static Exit from_wait_status(int status);
    bool failed() const { return kind == Kind::signal || (kind == Kind::code && value != 0); }
    std::string text() const;  // "exited with code 1", "was killed by SIGSEGV"

    auto operator<=>(const Exit&) const = default;
    PW_FIELDS(kind, value)
};

struct Frame {
    std::string function;  // empty if stripped
    std::string file;      // base name; empty without debug information
    uint32_t line = 0;
    std::string module;
    uint64_t offset = 0;  // as addr2line takes it
    std::string build_id;

    auto operator<=>(const Frame&) const = default;
    PW_FIELDS(function, file, line, module, offset, build_id)
};

// Ranks in equal conditions form a group.
struct Condition {
    RankState state = RankState::busy;
    Stage stage = Stage::unconnected;
    Reason reason = Reason::none;
    Call call;                 // that it is in, or that a gone rank of a training job never returned from
    std::vector<Frame> stack;  // innermost first, from the user's own code outwards
    std::string inside;        // the library function that the user's code called, outside MPI
    std::string child;         // the command of a child that it waits for
    std::string doubt;         // why it cannot be read; the state then rests on counters alone
    std::optional<Exit> exit;
    std::string blocked_on;         // what it sleeps on, unless that is MPI's own
    std::string thread;             // the name of another thread, where only that makes its wait open-ended
    std::string exception;          // the type of the Python exception that it is handling
    std::vector<Frame> main_stack;  // of a main thread outside MPI, where `stack` is another's

    bool in_loader = false;  // `stack` and `blocked_on` are of the data loader that it waits for
    Work work = Work::none;
    Obstacle obstacle = Obstacle::other;

    std::vector<Frame> library_stack;  // a framework's frames below `stack`, innermost first
    Call second_call;                  // a collective in which another thread waits
    std::vector<Frame> second_stack;

    auto operator<=>(const Condition&) const = default;
    PW_FIELDS(state, stage, reason, call, stack, inside, child, doubt, exit, blocked_on, thread, exception,
              main_stack, in_loader, work, obstacle, library_stack, second_call, second_stack)
};

}  // namespace pmix_watch
