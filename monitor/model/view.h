// A view is everything known about a launch on some of its nodes. A node's view and the whole step's have
// the same type, and merging is associative and commutative, so any tree of merges gives the same step view.
#pragma once

#include <map>
#include <optional>
#include <string>

#include "model/balance.h"
#include "model/facts.h"
#include "model/members.h"
#include "model/trace.h"

namespace pmix_watch {

using Facts = std::map<Fact, Members>;

// How long ago any rank last did each thing. Paused time is left out.
struct Clocks {
    Millis since_progress = forever;
    Millis since_busy = forever;     // busy or polling
    Millis since_alive = forever;    // anything but waiting or gone
    Millis since_sleeper = forever;  // a waiting rank had another thread that could call MPI
    Millis since_work = forever;     // busy
    Millis since_unseen = forever;   // was out of sight, or was found again in a call that may be the old one
    Millis since_advance = forever;  // read or wrote new data

    bool operator==(const Clocks&) const = default;
    PW_FIELDS(since_progress, since_busy, since_alive, since_sleeper, since_work, since_unseen, since_advance)
};

// Times count from the launch's start on each node.
struct Wireup {
    uint64_t connected = 0;
    std::optional<Millis> directories;  // when the last node's appeared
    std::optional<Millis> first_connect;
    std::optional<std::pair<Millis, std::string>> last_connect;  // with the slowest node
    bool operator==(const Wireup&) const = default;
    PW_FIELDS(connected, directories, first_connect, last_connect)
};

struct View {
    NodeSet nodes;            // that answered
    NodeSet missing;          // that did not
    uint64_t rank_count = 0;  // that the launch should have
    std::map<Condition, Members> groups;
    Facts facts;
    std::map<std::string, RangeSet> placement;  // ranks by node; dropped first when the view is cut
    Clocks clocks;
    Wireup wireup;
    uint64_t connection_parity = 0;  // XOR over the ranks' TCP connections: zero if both ends are always here
    bool stacks_cut = false;         // some groups lost their stacks to keep the view small
    trace::Trace trace;
    balance::Balance balance;

    void add(const Condition& condition, const Members& members) { groups[condition].merge(members); }
    void add(const Fact& fact, const Members& members) { facts[fact].merge(members); }
    void merge(const View& other);
    void age_by(Millis time);

    // Drops detail until the view encodes to `bytes` or less. States, counts and clocks are kept.
    void cut_to(size_t bytes);
    // Keeps the stacks of the `count` most telling groups and folds the others together by state and call.
    void keep_stacks_of(size_t count);

    bool operator==(const View&) const = default;
    PW_FIELDS(nodes, missing, rank_count, groups, facts, placement, clocks, wireup, connection_parity,
              stacks_cut, trace, balance)
};

}  // namespace pmix_watch
