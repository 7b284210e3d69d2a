// What a rank source knows of a launch on this node, and hands to the observer at each look.
#pragma once

#include <memory>

#include "base/unique_fd.h"
#include "model/view.h"

namespace pmix_watch {

struct Ending {
    Exit exit;
    Instant at;
};

// What watch_pmi_socket() has reported.
struct PmiTraffic {
    std::shared_ptr<UniqueFd> watch;
    std::optional<Instant> first_message;
    Instant last_message;
    bool server_hung_up = false;
};

struct RankEntry {
    Rank rank{};
    pid_t pid = 0;
    uint16_t server_port = 0;  // PMIx's
    PmiTraffic pmi;
    std::optional<Ending> ending;

    // The inode of a PMI socket from a launcher other than Slurm, which only its holders can watch.
    uint64_t unwatched_socket = 0;
    std::vector<uint64_t> inherited_sockets;  // others that such a launcher has left open in it

    bool has_failed() const { return ending && ending->exit.failed(); }
};

// All that it takes to find a program's file and its libraries.
struct ProgramPath {
    std::string name, directory, search_path, library_path;
    PW_FIELDS(name, directory, search_path, library_path)
};

struct PmixDirectories {
    std::string server;
    std::string client_base;  // if empty, Slurm's configuration has it
    std::string client_name;
    PW_FIELDS(server, client_base, client_name)
};

// The least that ends a launch.
enum class KillBy : uint8_t { step, ranks_then_step, processes };

// What a step that was started from this one has last said of itself.
struct ChildStep {
    Instant progressed_at;
    bool sleeps = false;
};

struct Roster {
    std::vector<RankEntry> ranks;
    uint64_t rank_count = 0;       // on all nodes
    unsigned generation = 0;       // grows whenever other processes take the ranks' places
    std::vector<pid_t> launchers;  // mpirun and its daemons, or a group's launchers
    PmixDirectories directories;
    std::optional<Millis> directories_after;
    ProgramPath program;  // the tasks', or else the launcher's
    bool launcher_failed = false;
    Facts facts;
    std::map<pid_t, ChildStep> child_steps;  // by the parent of their srun

    bool has_failed() const;
    std::vector<pid_t> with_live_ranks(std::vector<pid_t> pids = {}) const;
};

// The roster alone, for when /proc cannot be read in time: live ranks are in doubt.
// Blindness that lasts does not pass for progress.
View view_of_roster(const Roster& roster, const std::string& node, Instant now, Millis blind_for = {});

}  // namespace pmix_watch
