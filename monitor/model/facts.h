// What a node saw, apart from the ranks' conditions.
#pragma once

#include "base/duration.h"
#include "model/rank.h"

namespace pmix_watch {
enum class StallKind : uint8_t { deadlock, idle, busy };

namespace fact {

// Facts of one type compare by their fields.
template <class T>
requires(codec::has_fields<T> || std::is_empty_v<T>) std::strong_ordering operator<=>(const T& a,
                                                                                      const T& b) {
    if constexpr (codec::has_fields<T>) return a.fields() <=> b.fields();
    return std::strong_ordering::equal;
}
template <class T>
requires(codec::has_fields<T> || std::is_empty_v<T>) bool operator==(const T& a, const T& b) {
    return std::is_eq(a <=> b);
}

struct HostsLauncher {};    // a task runs mpirun, so the step is a script
struct Aborted {};          // a rank asked its server to end the step
struct UsedMpi {};          // some rank did, though none may be known to
struct CanConnectOut {};    // the program can reach MPI processes of other launches
struct NoTransport {};      // a PMI rank has no socket or device left but PMI's, as after MPI_Finalize
struct RanksUnseen {};      // some ranks of this node ended, or never began, unseen
struct NodeMisplaced {};    // Slurm's number for this node differs from its place in the sorted list
struct TasksPending {};     // Slurm has yet to start some of this node's
struct RanksLeftBehind {};  // they still ran when their launcher ended
struct Contained {};        // the rank has its own mount namespace

struct OutputBlocked {};      // the rank cannot write the step's own output
struct OwnPmi {};             // the rank has a PMI library that finds its launcher by itself, as Cray's does
struct LauncherSucceeded {};  // so its ranks did
struct ScriptPolls {};        // the rank polls from an interpreter
struct InitsAgain {};         // a process that the rank's MPI program started is in MPI_Init
struct InitsFail {};          // it only starts such processes, one after the other
struct MoreClients {};        // more processes than ranks have reached the node's PMIx server
struct UserNamespacesDiffer {};  // between the ranks of a node

struct ServerCanStop {};  // the ranks wire up through an srun or mpirun that is out of sight
struct AwaitsServer {};   // the rank sleeps on its PMI socket
struct TookSignal {};     // the rank caught the early signal, or had to die of it

struct Paused {};     // the node's ranks are stopped or suspended, or one is traced; the age is real time
struct AwaitsGpu {};  // a member of a group is in one call of its GPU's driver, which has not returned
struct OperationFailed {};  // of the rank's group, as when a peer has gone
struct MeetsOnItsNode {};   // the rank joins a group, and none of its connections leaves the node
struct SendsNothing {};     // the rank's program imports no call that sends a message

// The one way to hold a kill back. It is raised where its reason is seen, and the rule knows only its effect.
struct Restraint {
    enum class Effect : uint8_t {
        doubt,         // no kill, and the user is told why
        untrusted,     // no kill, unless the settings allow it on GPUs
        switched_off,  // no kill, for as long as the admins say so; `why` follows the words "but for"
        six_timeouts,  // the least limit
        at_most_idle,  // it is no deadlock
    };
    Effect effect = Effect::doubt;
    std::string why;                        // {nodes} stands for the nodes that have raised it
    StallKind up_to = StallKind::deadlock;  // the last kind that gets more time
    bool if_call_is_missing = false;        // it is void where all ranks wait at one place in one collective
    Millis most_time = forever;
    PW_FIELDS(effect, why, up_to, if_call_is_missing, most_time)
};
// Part of the launch cannot be seen.
inline Restraint unwatched(const std::string& why) {
    return {Restraint::Effect::doubt, "on {nodes}, " + why};
}

// The rank uses a runtime that forms groups by itself. Messages use these words for it.
struct Trains {
    std::string name;  // in records
    std::string title, library;
    std::string join, leave;                                                       // calls
    std::string size_variable, address_variable, port_variable, launchers_option;  // if it has them
    PW_FIELDS(name, title, library, join, leave, size_variable, address_variable, port_variable,
              launchers_option)
};

struct Leaving {  // the rank has come to its exit after the early signal, and is stopped there
    bool fails = false;
    PW_FIELDS(fails)
};
struct Rendezvous {  // as the rank's variables have it now; 0 or empty where they do not say
    uint32_t world_size = 0;
    std::string address;
    uint16_t port = 0;
    uint32_t launchers = 0;  // the fewest that a launcher waits for
    PW_FIELDS(world_size, address, port, launchers)
};
struct Unfinished {  // the rank's oldest operation in a queue
    Call call;
    uint64_t sequence = 0;
    bool is_named = true;       // or else its call stands for any operation
    bool has_one_group = true;  // each group counts for itself
    PW_FIELDS(call, sequence, is_named, has_one_group)
};
struct Advances {      // the rank reads or writes new data
    std::string deed;  // such as "writes /scratch/restart.h5"
    uint64_t bytes_per_second = 0;
    PW_FIELDS(deed, bytes_per_second)
};
struct Blind {  // the monitor lacks something on this node
    std::string facility, error;
    std::string loss;   // empty if no stall can be proven without it
    std::string cause;  // where more is known than the error
    PW_FIELDS(facility, error, loss, cause)
};
struct Unchecked {  // since it did not answer in time
    std::string what;
    PW_FIELDS(what)
};
struct Uninterruptible {
    std::string path, mount;  // where known
    PW_FIELDS(path, mount)
};
struct SiteError {  // in plugstack.conf
    std::string error;
    PW_FIELDS(error)
};
struct HookFailed : SiteError {};
struct SrunPending {  // its step has not started
    std::string command;
    PW_FIELDS(command)
};
struct LauncherBlocked {  // before its first rank
    std::string name, blocked_on;
    Obstacle obstacle = Obstacle::other;
    PW_FIELDS(name, blocked_on, obstacle)
};
struct Late {  // the rank took longer to connect than its server waits; the age is how long
    Millis patience{};
    PW_FIELDS(patience)
};
struct Spawned {
    uint32_t first = 0;  // the rank that is rank 0 of their world
    PW_FIELDS(first)
};
struct DaemonExit {
    std::string name;
    Exit exit;
    PW_FIELDS(name, exit)
};
struct LauncherExit : DaemonExit {};
struct MpiLibrary {
    std::string family, path;
    bool needs_pmix = family == "Open MPI";  // and refuses to start without
    PW_FIELDS(family, path, needs_pmix)
};
struct PmixLibrary {  // the client's
    std::string path;
    PW_FIELDS(path)
};
struct Version {
    std::string of, version;  // of "mpi", "pmix_server" or "pmix_client"
    PW_FIELDS(of, version)
};
struct DirOwner {  // the job's user cannot use this file of the PMIx server
    std::string path, owner;
    uint32_t mode = 0;
    PW_FIELDS(path, owner, mode)
};
struct DirHidden {  // the rank's mounts do not show the server's directory
    std::string path;
    PW_FIELDS(path)
};
struct UidChanged {
    uint32_t uid = 0;  // as the rank believes
    PW_FIELDS(uid)
};
struct SecurityModule {  // that the rank's PMIx client is told to use
    std::string name;
    PW_FIELDS(name)
};
struct NoSpace {
    std::string path;
    uint64_t free_bytes = 0;
    PW_FIELDS(path, free_bytes)
};
struct FdLimit {
    uint64_t limit = 0;
    bool reached = false;  // or else it is too low to start with
    PW_FIELDS(limit, reached)
};
struct Retransmits {
    std::string address;  // the peer's
    uint16_t port = 0;
    PW_FIELDS(address, port)
};
struct ConnectFailed {
    std::string address;
    uint16_t port = 0;          // 0 if the kernel forgot it
    bool was_filtered = false;  // dropped, or refused by ICMP, which a closed port never does
    PW_FIELDS(address, port, was_filtered)
};
struct HasAddress {
    std::string address, interface;
    PW_FIELDS(address, interface)
};
struct TalksToSelf : HasAddress {};  // a rank dialled this address of its own node
struct Resolves {
    std::string name, address;  // "" if it does not resolve
    PW_FIELDS(name, address)
};
struct ReverseName {  // the name does not resolve back to the address
    std::string address, name;
    PW_FIELDS(address, name)
};
struct Listens {
    uint16_t port = 0;
    bool is_slurmstepd = false;  // or else a rank
    PW_FIELDS(port, is_slurmstepd)
};
struct Library {
    std::string name, path, build_id;
    PW_FIELDS(name, path, build_id)
};

// When a view must be cut, each type keeps its first few.
using Any =
    std::variant<HostsLauncher, Blind, SiteError, Aborted, UsedMpi, Restraint, SrunPending, CanConnectOut,
                 NoTransport, DaemonExit, LauncherExit, RanksUnseen, NodeMisplaced, MpiLibrary, PmixLibrary,
                 Version, DirOwner, DirHidden, UidChanged, Contained, SecurityModule, NoSpace, FdLimit,
                 Retransmits, ConnectFailed, TalksToSelf, Resolves, ReverseName, HasAddress, Listens, Library,
                 OutputBlocked, OwnPmi, LauncherSucceeded, Uninterruptible, ScriptPolls, InitsAgain,
                 MoreClients, UserNamespacesDiffer, LauncherBlocked, Spawned, TasksPending, RanksLeftBehind,
                 Late, InitsFail, Unchecked, Trains, Rendezvous, Unfinished, Advances, ServerCanStop,
                 AwaitsServer, TookSignal, Leaving, Paused, AwaitsGpu, OperationFailed, MeetsOnItsNode,
                 SendsNothing, HookFailed>;

}  // namespace fact

// A type of its own, so that what the variant takes to copy and compare is compiled once.
struct Fact {
    fact::Any what;

    Fact();
    Fact(const Fact& other);
    Fact(Fact&& other) noexcept;
    Fact& operator=(const Fact& other);
    Fact& operator=(Fact&& other) noexcept;
    ~Fact();
    template <std::convertible_to<fact::Any> T>
    Fact(T seen) : what(std::move(seen)) {}

    template <class T>
    const T* as() const {
        return std::get_if<T>(&what);
    }
    Fact printable() const;  // with every text made safe to show
    std::strong_ordering operator<=>(const Fact& other) const;
    bool operator==(const Fact& other) const { return std::is_eq(*this <=> other); }
    PW_FIELDS(what)
};

}  // namespace pmix_watch
