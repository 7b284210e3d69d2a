// The requests that `trace` adds to requests.h.
#pragma once

#include <sys/types.h>

#include "model/trace.h"

namespace pmix_watch::worker {

struct AddRecording {  // with an O_PATH descriptor of the rank's shared memory
    using Reply = bool;
    Rank rank{};
    PW_FIELDS(rank)
};

// The counters of one recording, summed over its threads.
struct Pulse {
    std::optional<trace::Absence> absence;
    bool started = false;  // MPI_Init has returned
    uint64_t events = 0;   // entries and exits
    uint64_t calls = 0;    // completed
    uint64_t polls = 0;
    uint64_t nested = 0;
    bool in_call = false;
    bool finalizing = false;
    PW_FIELDS(absence, started, events, calls, polls, nested, in_call, finalizing)
};

struct ReadPulses {
    using Reply = std::map<Rank, Pulse>;
};

struct Reading {
    uint64_t events = 0;
    trace::Activity activity;
    std::vector<trace::Seat> seats;
    trace::Operations last_calls;
    bool thread_multiple = false;
    uint32_t mpi_threads = 0;
    PW_FIELDS(events, activity, seats, last_calls, thread_multiple, mpi_threads)
};

struct ReadRecording {
    using Reply = std::optional<Reading>;  // nothing if it changed meanwhile, or makes no sense
    Rank rank{};
    PW_FIELDS(rank)
};

}  // namespace pmix_watch::worker
