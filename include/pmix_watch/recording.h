// The flight recorder's shared memory: one Recording in each rank, which the monitor's worker reads.
// The job can write anything here, so a reader checks every value, and the recorder masks every index.
#pragma once

#include <cstddef>
#include <cstdint>

#include "pmix_watch/recorded_calls.h"

namespace pmix_watch::recording {

inline constexpr const char* library_name = "libpmix_watch_recorder.so";
inline constexpr const char* memory_name = "pmix-watch-recording";
inline constexpr uint64_t format = 0x3130'6365'7277'7070;  // "ppwrec01"

inline constexpr size_t most_threads = 64;
inline constexpr size_t most_communicators = 128;
inline constexpr size_t most_requests = 2048;
inline constexpr size_t calls_kept = 16;        // by each thread
inline constexpr size_t collectives_kept = 16;  // of each communicator

enum class Status : uint32_t { initializing, recording, unknown_mpi, cannot_redirect };

struct alignas(64) Header {
    uint64_t format;
    Status status;
    int32_t world_rank;
    int32_t any_source;  // this MPI's constants
    int32_t no_process;
    uint32_t thread_multiple;
    uint32_t mpi_threads;  // how many MPI_Init started
    uint32_t incomplete;   // some operation went unrecorded
    uint32_t finalizing;
};

inline constexpr int32_t any_tag = -1;

struct Envelope {
    int32_t peer;  // its rank in the communicator
    int32_t tag;
};

// Only the members that the call's type has arguments for are set.
struct Call {
    uint64_t communicator;  // its id; 0 if the recorder does not follow it
    union {
        Envelope send;
        uint64_t number;  // of a collective on its communicator, from 1
    };
    Envelope receive;
    CallIndex type;
};

// Names one thread's one wait, or its one unbroken run of polls.
constexpr uint64_t stamp_of(size_t thread, uint64_t events) {
    return (events + 1) * most_threads + thread;
}

struct alignas(64) Thread {
    uint64_t events;  // entries and exits, so it is odd inside a call; a poll counts only if it completes
    uint64_t polls;
    uint64_t nested;  // calls made from within a call, by a callback or by MPI itself
    uint64_t polled;  // these three hold the stamp at which it last did so
    uint64_t probed;
    uint64_t blind;  // waited or polled for something that the recording does not hold
    CallIndex poll_type;
};

struct History {
    Call calls[calls_kept];  // at events / 2
    Call probe;              // widened to cover all the probes of a run of polls
};

// The call in the low byte and the root above it.
using Signature = uint32_t;
constexpr Signature signature_of(CallIndex type, int32_t root) {
    return static_cast<Signature>(root) << 8 | type;
}

// An intracommunicator or an open file.
struct Communicator {
    uint64_t id;  // the same in all its members; 0 for a free place
    uint64_t entered;
    int32_t rank;
    int32_t size;
    int32_t stride;  // from its rank 0 to its rank 1, in world ranks
    CallIndex made_by;
    uint64_t made_at;  // the number of that collective on the parent
    char name[40];
    Signature collectives[collectives_kept];  // at their number
};

struct Request {
    Call call;
    uint64_t state;  // one of the two below, or the stamp of the last wait or poll for it

    static constexpr uint64_t inactive = 0, posted = 1;
};

struct Pulse {
    Header header;
    Thread threads[most_threads];
};

struct Recording {
    Pulse pulse;
    History histories[most_threads];
    Communicator communicators[most_communicators];
    alignas(64) uint64_t handles[most_requests];  // of the request at the same index; 0 for a free place
    Request requests[most_requests];
    uint64_t format_again;
};
static_assert(sizeof(Recording) <= 160 * 1024);

}  // namespace pmix_watch::recording
