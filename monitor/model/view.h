// A view is everything known about a launch on some of its nodes. A node's view and the whole step's have
// the same type, and merging is associative and commutative, so any tree of merges gives the same step view.
#pragma once

#include <map>
#include <optional>
#include <string>

#include "model/members.h"
#include "model/trace.h"

namespace pmix_watch {

// What a node saw, apart from the ranks' conditions. The comments give subject and value.
// When a view must be cut, the last topics go first.
enum class Topic : uint8_t {
    hosts_launcher,   // a task runs mpirun, so the step is a script
    blind,            // a kernel facility that fails; the error
    site_error,       // what is wrong with the line in plugstack.conf
    aborted,          // a rank asked its server to end the step
    used_mpi,         // some rank did, though none may be known to
    unwatched,        // why part of the launch cannot be seen
    srun_pending,     // the command of an srun whose step has not started
    can_connect_out,  // the program can reach MPI processes of other launches
    no_transport,     // a PMI rank has no socket or device left but PMI's, as after MPI_Finalize
    daemon_exit,      // the daemon's name; the Exit, encoded
    launcher_exit,    // the launcher's name; the Exit, encoded
    ranks_unseen,     // some ranks of this node ended, or never began, unseen
    node_misplaced,   // Slurm's number for this node differs from its place in the sorted list
    mpi_library,      // the MPI's family; the library's path
    pmix_library,     // the client library's path
    version,          // "mpi", "pmix_server" or "pmix_client"; the version
    dir_owner,        // path; "OWNER MODE"
    dir_hidden,       // the server directory, which the rank's mounts do not show
    uid_changed,      // the user id that the rank believes it has
    contained,        // the rank has its own mount namespace
    security_module,  // the one that the rank's PMIx client is told to use
    no_space,         // directory; bytes free
    fd_limit,         // the limit; "reached" or "low"
    retransmits,      // peer address; port
    connect_failed,   // peer address; port, or "" if the kernel forgot it
    talks_to_self,    // one of the node's own addresses, which a rank dialled; its interface
    resolves,         // host name; address, or "" if it does not resolve
    reverse_name,     // address; a name that does not resolve back to it
    address,          // one of the node's addresses; its interface
    listens,          // port; "rank" or "slurmstepd"
    library,          // file name; "PATH BUILD-ID"
};

struct Fact {
    Topic topic{};
    std::string subject;
    std::string value;
    auto operator<=>(const Fact&) const = default;
    PW_FIELDS(topic, subject, value)
};
using Facts = std::map<Fact, Members>;

// How long ago any rank last did each thing. Paused time is left out.
struct Clocks {
    Millis since_progress = forever;
    Millis since_busy = forever;   // busy or polling
    Millis since_alive = forever;  // anything but waiting or gone
    bool operator==(const Clocks&) const = default;
    PW_FIELDS(since_progress, since_busy, since_alive)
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

// Where a monitor listens. `launch` tells apart the launches of one script.
struct Address {
    std::string node;
    uint32_t job = 0;
    uint32_t step = 0;
    uint32_t launch = 0;
    auto operator<=>(const Address&) const = default;
    PW_FIELDS(node, job, step, launch)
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
    std::optional<Address> speaker;  // a monitor that can still write to the user's stderr
    bool stacks_cut = false;         // some groups lost their stacks to keep the view small
    trace::Trace trace;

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
              speaker, stacks_cut, trace)
};

}  // namespace pmix_watch
