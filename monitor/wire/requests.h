// What the root monitor asks of a worker. Each request names its Reply, which root must treat as hostile.
#pragma once

#include <array>
#include <set>
#include <variant>

#include "model/position.h"
#include "model/roster.h"
#include "record/record.h"
#include "wire/events.h"
#include "wire/job_requests.h"
#include "wire/python_requests.h"
#include "wire/recording_requests.h"

namespace pmix_watch::worker {

inline constexpr int socket_fd = 3;
inline constexpr size_t largest_message = 8 << 20;
inline constexpr size_t largest_reply = 256 * 1024;
inline constexpr size_t most_frames = 24;

struct Outcome {
    std::string error;  // empty on success
    PW_FIELDS(error)
};

enum class Job : uint8_t { errand, stacks, lines };  // sets how much memory a worker may take

// Always the first request, and the only one that is served as root.
struct Become {
    using Reply = Outcome;
    Identity identity;
    std::string account;     // if set, this user in place of `identity`
    std::string report_dir;  // if set, and only root can write there, gets a folder for the user first
    std::optional<uid_t> spool_user;  // gets a folder in the spool first
    Job job = Job::errand;
    PW_FIELDS(identity, account, report_dir, spool_user, job)
};

// Reading ranks.

struct UseNamespace {  // with the user namespace of the process whose files follow, unless that is the
                       // worker's own
    using Reply = Outcome;
};

struct FileKind {
    bool has_entry_points = false;  // of MPI, PMI or PMIx
    bool is_pmix = false;
    bool is_own_pmi = false;  // as fact::OwnPmi
    std::string family;       // if it is an MPI's main library
    std::string runtime;      // the GroupRuntime that it is a part of
    PW_FIELDS(has_entry_points, is_pmix, is_own_pmi, family, runtime)
};

struct AddFile {  // with an O_PATH descriptor, which also reaches deleted files and those of containers
    using Reply = FileKind;
    Mapping mapping;
    bool below_root =
        false;  // the descriptor is the process's root directory, since the kernel refused the file's
    bool for_lines = false;
    PW_FIELDS(mapping, below_root, for_lines)
};

struct Attach {  // with the process's memory, read-only
    using Reply = Outcome;
    pid_t pid = 0;
    std::vector<Mapping> code;
    std::vector<Mapping> devices;  // never to be read
    bool forget_others = false;
    PW_FIELDS(pid, code, devices, forget_others)
};

struct Locate {
    using Reply = std::vector<Position>;
    pid_t pid = 0;
    std::vector<Snapshot> snapshots;
    PW_FIELDS(pid, snapshots)
};

struct ReadBytes {  // that a system call's argument points to
    using Reply = std::string;
    static constexpr size_t most = 256;
    pid_t pid = 0;
    uint64_t address = 0;
    PW_FIELDS(pid, address)
};

struct Source {
    Frame frame;
    bool in_system_header = false;
    PW_FIELDS(frame, in_system_header)
};

struct Describe {                       // with lines if the file was added for that
    using Reply = std::vector<Source>;  // more than one where calls were inlined, innermost first
    Mapping mapping;
    uint64_t address = 0;
    PW_FIELDS(mapping, address)
};

struct AboutProcess {
    pid_t pid = 0;
    PW_FIELDS(pid)
};

struct GroupProbes {
    bool is_known = false;  // its release has the functions by which progress and waits are told
    std::vector<uint64_t> starts;
    std::vector<uint64_t> starts_beside_queue;
    uint64_t operation_is_checked = 0;
    uint64_t operation_ends = 0;
    uint64_t operation_fails = 0;
    PW_FIELDS(is_known, starts, starts_beside_queue, operation_is_checked, operation_ends, operation_fails)
};

struct ReadOperations {
    using Reply = std::optional<fact::Unfinished>;  // the oldest
    pid_t pid = 0;
    std::vector<uint64_t> objects;
    PW_FIELDS(pid, objects)
};

struct Membership {
    std::optional<uint32_t> rank;
    fact::Rendezvous rendezvous;
    PW_FIELDS(rank, rendezvous)
};
struct ReadMembership : AboutProcess {  // from the variables as they are now, since scripts set them
    using Reply = Membership;
};

struct EntryPoints {
    std::vector<uint64_t> addresses;  // of the communicating calls that the program imports, likeliest first
    bool can_connect_out = false;     // it imports accept, connect, join or spawn
    bool has_connected_out = false;   // and lazy binding shows that it has called one
    std::string unreadable;           // a file of the process, and why
    bool binds_lazily = false;        // so the order changes as it makes new calls
    std::vector<uint64_t> inits;      // those of the addresses that start MPI
    GroupProbes group;
    bool sends_nothing = false;
    PW_FIELDS(addresses, can_connect_out, has_connected_out, unreadable, binds_lazily, inits, group,
              sends_nothing)
};

struct ListEntryPoints : AboutProcess {
    using Reply = EntryPoints;
};

struct FindExit : AboutProcess {
    using Reply = uint64_t;  // the address of the function by which it leaves, or 0
};

struct RescueOutput : AboutProcess {  // writes what a stopped process has printed and not flushed
    using Reply = bool;               // whether there was any
};

// Looking at what the job names.

using FactList = std::set<Fact>;

struct InspectDirectories {
    using Reply = FactList;
    PmixDirectories pmix;
    std::vector<std::string> scratch;  // where MPI needs space
    PW_FIELDS(pmix, scratch)
};

struct InspectMounts {  // with the rank's root directory
    using Reply = FactList;
    std::string server_directory;
    PW_FIELDS(server_directory)
};

struct InspectVersion {  // with an O_PATH descriptor of an MPI or PMIx library
    using Reply = FactList;
    std::string path;
    PW_FIELDS(path)
};

// What a program would load, for one that ended too soon to be asked.
struct InspectProgram {
    using Reply = FactList;
    ProgramPath program;
    bool with_builds = false;  // the build id of each MPI library and component
    PW_FIELDS(program, with_builds)
};

struct InspectNames {
    using Reply = FactList;
    std::vector<std::string> names;
    PW_FIELDS(names)
};

// Acting for the user.

struct Written {
    std::string path;
    std::string error;
    PW_FIELDS(path, error)
};

struct WriteRecord {
    using Reply = Written;
    Record record;
    std::string directory;
    bool is_report_dir = false;  // as opposed to a working directory
    bool replaces_own = false;   // this launch has written there before
    PW_FIELDS(record, directory, is_report_dir, replaces_own)
};

struct SpoolRecord {  // as root, so that the user gets no space on the node's disk
    using Reply = Written;
    Record record;
    bool replaces_own = false;
    bool is_needed = true;  // or else the proper place has it now, and this copy goes
    PW_FIELDS(record, replaces_own, is_needed)
};

struct Say {  // with the user's stderr
    using Reply = Outcome;
    std::string text;
    PW_FIELDS(text)
};

struct SayAsRank {  // on the stderr of the first of these that has a pipe there
    using Reply = Outcome;
    std::vector<pid_t> pids;
    std::string text;
    PW_FIELDS(pids, text)
};

struct NotifyJob {
    using Reply = Outcome;
    uint32_t job = 0;
    std::string text;
    PW_FIELDS(job, text)
};

struct KillStep {
    using Reply = Outcome;
    uint32_t job = 0;
    uint32_t step = 0;
    PW_FIELDS(job, step)
};

struct SendSignal {
    using Reply = Outcome;
    std::vector<pid_t> pids;
    int signal = 0;
    std::vector<pid_t> if_stopped;  // nothing is sent if one of these runs
    PW_FIELDS(pids, signal, if_stopped)
};

inline constexpr Millis time_for_a_hook = 60s;

struct RunHook {
    using Reply = Outcome;
    std::string program;
    Record record;
    std::string event;
    bool is_awaited = false;  // the reply then says how it ended
    PW_FIELDS(program, record, event, is_awaited)
};

struct CallBack {
    using Reply = Outcome;
    std::string host;
    uint16_t port = 0;
    std::string token;
    std::vector<Record> records;
    std::string refusal;
    PW_FIELDS(host, port, token, records, refusal)
};

using Request =
    std::variant<Become, UseNamespace, AddFile, Attach, Locate, ReadBytes, Describe, ListEntryPoints,
                 InspectDirectories, InspectMounts, InspectVersion, InspectProgram, InspectNames, WriteRecord,
                 Say, NotifyJob, KillStep, SendSignal, RunHook, CallBack, AddRecording, ReadPulses,
                 ReadRecording, ReadPython, SpoolRecord, SayAsRank, ReadOperations, ReadMembership, ListNodes,
                 PlanEnd, FindExit, RescueOutput, EndJob, AddComment, TakeRequeueNote, MayInspect>;

}  // namespace pmix_watch::worker
