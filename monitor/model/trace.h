// What the flight recorder adds to a view. Ranks that do the same share one entry, and whatever is left out
// only ever counts as unknown, so a trace that was cut proves less but nothing false.
#pragma once

#include <map>
#include <string>
#include <vector>

#include "model/members.h"

namespace pmix_watch::trace {

using CallIndex = uint8_t;              // into recorded_calls.h
std::string call_name(CallIndex call);  // "MPI_Send"

// A rank of a communicator. It is kept as a distance from the rank that names it, so that all ranks of a ring
// or a stencil look alike. Rank 0 is kept as itself, so that all who report to it do.
struct Peer {
    enum class Kind : uint8_t { any, first, relative };
    Kind kind = Kind::any;
    int32_t distance = 0;

    static Peer of(int32_t peer, int32_t self);
    auto operator<=>(const Peer&) const = default;
    PW_FIELDS(kind, distance)
};

struct Operation {
    enum class Kind : uint8_t { other, send, receive, collective };
    Kind kind = Kind::other;
    CallIndex call = 0;
    uint64_t communicator = 0;
    Peer peer;
    std::optional<uint32_t> tag;  // nothing for any
    uint64_t number = 0;          // of a collective on its communicator

    auto operator<=>(const Operation&) const = default;
    PW_FIELDS(kind, call, communicator, peer, tag, number)
};
using Operations = std::vector<Operation>;
inline constexpr size_t most_operations = 128;

// What a rank does, with all its threads.
struct Activity {
    enum class Mode : uint8_t { outside, polling, blocked, finalizing };
    Mode mode = Mode::outside;
    CallIndex call = 0;
    Operations awaited;              // some may have completed: MPI does not tell before the call returns
    Operations posted;               // the other pending ones
    bool blind = false;              // it may wait for something that is not in `awaited`
    bool incomplete = false;         // it may have posted something that is not in `posted`
    bool has_other_threads = false;  // which MPI would allow to make calls
    bool may_be_woken = false;       // one of its threads sleeps on a descriptor, a timer or a device
    bool lasting = false;            // it has been so for the timeout

    auto operator<=>(const Activity&) const = default;
    PW_FIELDS(mode, call, awaited, posted, blind, incomplete, has_other_threads, may_be_woken, lasting)
};

struct Collective {
    CallIndex call = 0;
    uint32_t root = 0;
    auto operator<=>(const Collective&) const = default;
    PW_FIELDS(call, root)
};

// A rank's place in a communicator: its world rank is base + stride * its rank there.
struct Seat {
    uint64_t communicator = 0;
    uint32_t size = 0;
    int64_t base = 0;
    int32_t stride = 1;
    std::string name;
    CallIndex made_by = 0;
    uint64_t made_at = 0;
    uint64_t entered = 0;            // collectives
    std::vector<Collective> latest;  // the last is number `entered`

    auto operator<=>(const Seat&) const = default;
    PW_FIELDS(communicator, size, base, stride, name, made_by, made_at, entered, latest)
};

enum class Absence : uint8_t {
    not_loaded,
    not_seen,
    unknown_mpi,
    cannot_redirect,
    other_world,
    damaged,
    not_built
};

struct Trace {
    std::map<Activity, Members> activities;  // these three only of ranks that stand still or have ended
    std::map<Seat, RangeSet> seats;
    std::map<Operations, RangeSet> last_calls;  // oldest first

    std::map<Absence, Members> unrecorded;
    uint64_t recorded_ranks = 0;
    uint64_t calls = 0;  // completed, by all ranks
    uint64_t calls_per_hour = 0;
    std::map<uint64_t, RangeSet> ranks_by_calls;
    std::map<uint8_t, Members> ranks_by_waiting;  // by the percentage of their time
    Millis all_held_for = forever;                // since any rank did more than wait or poll

    void merge(const Trace& other);
    void age_by(Millis time);
    void cut_to(size_t bytes);

    bool operator==(const Trace&) const = default;
    PW_FIELDS(activities, seats, last_calls, unrecorded, recorded_ranks, calls, calls_per_hour,
              ranks_by_calls, ranks_by_waiting, all_held_for)
};

}  // namespace pmix_watch::trace
