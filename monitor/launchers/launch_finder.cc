#include "launchers/launch_finder.h"

#include "base/text.h"
#include "linux/pmi_socket.h"
#include "linux/proc.h"
#include "runtime/mpi/launchers.h"

namespace pmix_watch {
namespace {

constexpr size_t most_searched = 4096;

// By the file that it runs: people give their own scripts names like mpirun.sh.
std::optional<Launcher> launcher_at(const proc::Reader& proc, pid_t pid) {
    const std::string program = proc.link(pid, "exe");
    // Started as plain `prte`, it is a standing machine that serves many launches.
    if (base_name(program) == "prte" && proc.stat(pid).value_or(proc::Stat()).name == "prte")
        return std::nullopt;
    return launcher_named(base_name(program));
}

}  // namespace

std::optional<FoundRank> LaunchFinder::identify(pid_t pid, Launcher launcher) const {
    FoundRank found{.exit = std::make_shared<ExitWatch>(pid)};
    found.variables = proc_.environment(pid, "OMPI_COMM_WORLD_* PMI_* PMIX_* MPI_LOCALNRANKS");
    // Slurm may have given the daemon variables of the other kind, which its ranks then inherit.
    const bool hydra = launcher == Launcher::hydra;
    const auto rank = parse_number<uint32_t>(
        value_of(found.variables, hydra ? "PMI_RANK PMI_ID" : "OMPI_COMM_WORLD_RANK PMIX_RANK"));
    if (!rank || found.exit->fd() < 0) return std::nullopt;
    found.entry = {Rank{*rank}, pid};
    if (!hydra)
        found.entry.server_port =
            port_of_uri(value_of(found.variables, "PMIX_SERVER_URI4 PMIX_SERVER_URI3 PMIX_SERVER_URI2"));
    if (const auto fd = hydra ? parse_number<int>(value_of(found.variables, "PMI_FD")) : std::nullopt)
        if (UniqueFd watch = watch_pmi_socket(found.exit->copy_of_descriptor(*fd).get()))
            found.entry.pmi.watch = std::make_shared<UniqueFd>(std::move(watch));
    return found;
}

void LaunchFinder::explore(pid_t root, FoundLaunch& launch, std::set<pid_t>& seen) {
    launch.launchers = {root};
    for (size_t next = 0; next < std::min(launch.launchers.size(), most_searched); ++next) {
        const pid_t launcher = launch.launchers[next];
        launch.has_reaped |= proc_.stat(launcher).value_or(proc::Stat()).has_reaped;
        for (const pid_t child : proc_.children(launcher)) {
            if (reported_.contains(child)) {
                seen.insert(child);
                continue;
            }
            const auto stat = proc_.stat(child);
            if (!stat || stat->is_dead()) continue;
            if (!proc_.is_debuggable_by(child, user_)) {
                launch.unwatched = "a child of the launcher is not dumpable, or has gained privileges";
            } else if (launcher_at(proc_, child)) {
                launch.launchers.push_back(child);
                if (launch.launchers.size() == 2 && is_daemon(stat->name) &&
                    forked_selves_.insert(root).second)
                    launch.forked_self = std::make_shared<ExitWatch>(child);
            } else if (stat->name == "srun") {
                launch.srun = proc_.command(child);
            } else if (auto rank = identify(child, launch.launcher)) {
                launch.new_ranks.push_back(std::move(*rank));
                seen.insert(child);
            } else if (has_word("ssh rsh", stat->name)) {
                launch.unwatched = "the launcher starts ranks with " + stat->name + ", outside Slurm's steps";
            }
        }
    }
}

Discovery LaunchFinder::scan(const std::vector<pid_t>& tasks) {
    Discovery discovery;
    std::set<pid_t> seen;
    std::vector<pid_t> queue = tasks;
    for (size_t next = 0; next < std::min(queue.size(), most_searched); ++next) {
        const pid_t pid = queue[next];
        const auto launcher = launcher_at(proc_, pid);
        if (!launcher || !proc_.is_debuggable_by(pid, user_)) {
            const std::vector<pid_t> children = proc_.children(pid);
            queue.insert(queue.end(), children.begin(), children.end());
            if (next >= tasks.size()) discovery.script.push_back(pid);
            continue;
        }
        FoundLaunch launch{pid, *launcher};
        if (!reported_.contains(pid)) {
            launch.exit = std::make_shared<ExitWatch>(pid);
            launch.command = proc_.command(pid);
            launch.program = {proc_.link(pid, "exe"), proc_.link(pid, "cwd"), "",
                              value_of(proc_.environment(pid, "LD_LIBRARY_PATH"), "LD_LIBRARY_PATH")};
        }
        seen.insert(pid);
        explore(pid, launch, seen);
        discovery.launches.push_back(std::move(launch));
    }
    std::erase_if(forked_selves_, [&](pid_t root) { return !seen.contains(root); });
    reported_ = std::move(seen);
    return discovery;
}

}  // namespace pmix_watch
