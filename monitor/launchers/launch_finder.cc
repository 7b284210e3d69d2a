#include "launchers/launch_finder.h"

#include <algorithm>

#include "base/text.h"
#include "linux/proc.h"
#include "runtime/mpi/launchers.h"
#include "runtime/mpi/libraries.h"
#include "runtime/runtimes.h"
#include "wire/events.h"

namespace pmix_watch {
namespace {

constexpr size_t most_searched = 4096;

// Started as plain `prte`, it serves many launches.
bool is_standing_machine(const proc::Reader& proc, pid_t pid) {
    return proc.stat(pid).value_or(proc::Stat()).name == "prte";
}

// By the file that it runs: people give their own scripts names like mpirun.sh.
std::optional<Launcher> launcher_at(const proc::Reader& proc, pid_t pid) {
    const auto launcher = launcher_named(base_name(proc.link(pid, "exe")));
    return launcher && !is_standing_machine(proc, pid) ? launcher : std::nullopt;
}

bool maps_mpi(const proc::Reader& proc, pid_t pid, const Identity& user) {
    const std::vector<Mapping> code = proc.maps(pid, user).code;
    return std::ranges::any_of(code,
                               [](const Mapping& mapping) { return mpi_family(mapping.path).has_value(); });
}

// Empty if the variable is unset. Nothing if the environment is not the step's, or cannot be read.
std::optional<std::string> settings_text_of(const proc::Reader& proc, pid_t pid, const Identity& user) {
    const Variables own = proc.environment(pid, user, std::string(settings_variable) + '*');
    return own.empty() ? std::nullopt : std::optional(value_of(own, settings_variable));
}

}  // namespace

LaunchFinder::LaunchFinder(Identity user, std::string script)
    : user_(std::move(user)), script_(std::move(script)) {
    for (const GroupRuntime& runtime : group_runtimes())
        if (!runtime.member_threads.empty()) member_finders_.emplace_back(runtime, user_);
}

std::optional<FoundRank> LaunchFinder::identify(pid_t pid, Launcher launcher, pid_t parent,
                                                std::optional<std::set<uint64_t>>& parents_sockets) const {
    FoundRank found{.variables = proc_.environment(pid, user_, rank_variables)};
    const auto rank = rank_among_worlds(found.variables, launcher);
    if (!rank) return std::nullopt;
    found.exit = std::make_shared<ExitWatch>(pid);
    if (found.exit->fd() < 0) return std::nullopt;
    found.entry = {*rank, pid};
    if (launcher != Launcher::hydra) {
        found.entry.server_port = pmix_port_in(found.variables);
        return found;
    }
    found.entry.unwatched_socket = proc_.socket_at(pid, value_of(found.variables, "PMI_FD")).value_or(0);
    const std::set<uint64_t> own = proc_.descriptors(pid).sockets;
    if (!parents_sockets) parents_sockets = proc_.descriptors(parent).sockets;
    for (const uint64_t socket : own)
        if (parents_sockets->contains(socket) && socket != found.entry.unwatched_socket)
            found.entry.inherited_sockets.push_back(socket);
    return found;
}

// A launcher of any name shows by its children: a known daemon, or a process that it has given a rank and a
// server.
std::optional<Launcher> LaunchFinder::launcher_by_children(pid_t pid,
                                                           const std::vector<pid_t>& children) const {
    if (children.empty() || is_standing_machine(proc_, pid) || !proc_.is_debuggable_by(pid, user_))
        return std::nullopt;
    const Variables own = proc_.environment(pid, user_, rank_variables);
    for (const pid_t child : children) {
        if (!proc_.is_debuggable_by(child, user_)) continue;
        const Variables given = proc_.environment(child, user_, rank_variables);
        if (const auto kind = launcher_behind(given); kind && rank_in(given, *kind) != rank_in(own, *kind))
            return kind;
        // A lone MPI program starts a daemon too.
        if (const std::string program = proc_.link(child, "exe");
            is_daemon(base_name(program)) && !maps_mpi(proc_, pid, user_))
            return launcher_named(base_name(program));
    }
    return std::nullopt;
}

// Until its exec, a rank too is a copy of the daemon. A process keeps its name when it dies.
void LaunchFinder::follow_forked_self(const FoundLaunch& launch, Root& root) const {
    if (launch.launcher != Launcher::openmpi) return;
    auto& [pid, exit] = root.forked_self;
    const auto name = [&](pid_t of) { return proc_.stat(of).value_or(proc::Stat()).name; };
    if (const std::string now = exit ? name(pid) : ""; !now.empty() && !is_daemon(now)) exit.reset();
    if (!exit && launch.launchers.size() > 1 && is_daemon(name(launch.launchers[1]))) {
        pid = launch.launchers[1];
        exit = std::make_shared<ExitWatch>(pid);
    }
}

void LaunchFinder::explore(FoundLaunch& launch, std::set<pid_t>& ranks) {
    const std::set<pid_t> reported = std::exchange(ranks, {});
    launch.launchers = {launch.root};
    for (size_t next = 0; next < std::min(launch.launchers.size(), most_searched); ++next) {
        const pid_t launcher = launch.launchers[next];
        std::optional<std::set<uint64_t>> sockets;  // read once, if need be
        launch.has_reaped |= proc_.stat(launcher).value_or(proc::Stat()).reaped_faults > 0;
        for (const pid_t child : proc_.children(launcher)) {
            if (reported.contains(child)) {
                ranks.insert(child);
                continue;
            }
            const auto stat = proc_.stat(child);
            if (!stat || stat->is_dead()) continue;
            if (!proc_.is_debuggable_by(child, user_)) {
                if (!proc_.is_leaving(child))
                    launch.unwatched = "a child of the launcher is not dumpable, or has gained privileges";
                continue;
            }
            if (launcher_at(proc_, child)) {
                launch.launchers.push_back(child);
                continue;
            }
            if (stat->name == "srun") {
                launch.srun = proc_.command(child, user_);
            } else if (auto rank = identify(child, launch.launcher, launcher, sockets)) {
                launch.new_ranks.push_back(std::move(*rank));
                ranks.insert(child);
            } else if (launcher_by_children(child, proc_.children(child))) {
                launch.launchers.push_back(child);
            } else if (has_word("ssh rsh", stat->name)) {
                launch.unwatched = "the launcher starts ranks with " + stat->name + ", outside Slurm's steps";
            }
        }
    }
}

// False if it has no ranks any more, and is not there to start others.
bool LaunchFinder::explore_group(FoundLaunch& launch, const std::vector<pid_t>& children, Root& root) const {
    Kin& kin = launch.kin = root.group->kin_of(launch.root, children, root.may_be_first);
    kin.is_managed = root.is_managed = root.is_managed || kin.is_managed;
    if (root.is_managed) kin.members.erase(launch.root);
    root.may_be_first &= !kin.others.contains(launch.root);
    launch.launchers = {launch.root};
    std::erase_if(root.ranks, [&](pid_t rank) {
        return kin.others.contains(rank) || (rank != launch.root && std::ranges::count(children, rank) == 0);
    });
    // The kernel lists children as they came.
    std::vector<pid_t> in_order{launch.root};
    in_order.insert(in_order.end(), children.begin(), children.end());
    for (const pid_t pid : in_order) {
        if (!kin.members.contains(pid) || !root.ranks.insert(pid).second) continue;
        const auto exit = std::make_shared<ExitWatch>(pid);
        if (exit->fd() >= 0) launch.new_ranks.push_back({{Rank{}, pid}, exit, kin.members[pid]});
    }
    return root.is_managed || !root.ranks.empty();
}

std::optional<LaunchFinder::Root> LaunchFinder::root_at(pid_t pid, const std::vector<pid_t>& children) {
    auto launcher = launcher_at(proc_, pid);
    // In a step of ranks, that would also fit a container's runtime, which hides the variables that it
    // passes on.
    if (!launcher && !script_.empty()) launcher = launcher_by_children(pid, children);
    // Its settings are read once, so its environment must be there.
    if (launcher && proc_.stat(pid).value_or(proc::Stat()).is_in_exec) return std::nullopt;
    if (launcher) return Root{*launcher};
    if (children.empty() && script_.empty()) return std::nullopt;
    // A task with one member is a rank as it is.
    for (MemberFinder& finder : member_finders_)
        if (const Kin kin = finder.kin_of(pid, children, true);
            kin.is_managed || kin.members.size() > 1 ||
            (kin.members.contains(pid) && !script_.empty() && !proc_.is_leaving(pid)))
            return Root{Launcher::srun, &finder};
    return std::nullopt;
}

void LaunchFinder::note_lost_roots(const std::map<pid_t, Root>& before, Discovery& discovery) const {
    const auto lives = [this](pid_t pid) { return !proc_.is_leaving(pid); };
    for (const auto& [pid, root] : before)
        if (root.group != nullptr && !roots_.contains(pid) && lives(pid))
            (std::ranges::any_of(root.ranks, lives) ? discovery.mistaken : discovery.finished).push_back(pid);
}

// A launcher that was put into the background may outlive its parent. It keeps the step's variables.
std::vector<pid_t> LaunchFinder::orphans() {
    std::map<pid_t, bool> before = std::exchange(orphans_, {});
    std::vector<pid_t> own;
    for (const pid_t pid : proc_.children(1)) {
        const auto known = before.find(pid);
        orphans_[pid] = known != before.end() ? known->second
                                              : value_of(proc_.environment(pid, user_, origin_variable),
                                                         origin_variable) == script_;
        if (orphans_[pid]) own.push_back(pid);
    }
    return own;
}

Discovery LaunchFinder::scan(const std::vector<pid_t>& tasks) {
    Discovery discovery;
    std::map<pid_t, Root> known = std::exchange(roots_, {});
    std::vector<std::pair<pid_t, pid_t>> queue;  // each process, and the task or orphan above it
    queue.reserve(tasks.size());
    for (const pid_t task : tasks) queue.emplace_back(task, task);
    if (!script_.empty())
        for (const pid_t orphan : orphans()) queue.emplace_back(orphan, orphan);
    for (size_t next = 0; next < std::min(queue.size(), most_searched); ++next) {
        const auto [pid, top] = queue[next];
        const std::vector<pid_t> children = proc_.children(pid);
        auto found = known.contains(pid) ? std::optional(known[pid]) : root_at(pid, children);
        FoundLaunch launch{.root = pid, .task = top};
        if (!found || !(found->group != nullptr ? explore_group(launch, children, *found)
                                                : proc_.is_debuggable_by(pid, user_))) {
            for (const pid_t child : children) queue.emplace_back(child, top);
            if (next >= tasks.size()) discovery.script.push_back(pid);
            continue;
        }
        Root& root = roots_[pid] = std::move(*found);
        launch.launcher = root.launcher;
        // A shell goes on with other commands, beside the ranks.
        for (const pid_t child : launch.kin.is_shell ? children : std::vector<pid_t>())
            if (!root.ranks.contains(child)) queue.emplace_back(child, top);
        if (!known.contains(pid)) {
            launch.exit = std::make_shared<ExitWatch>(pid);
            launch.command = proc_.command(pid, user_);
            launch.settings_text = settings_text_of(proc_, pid, user_);
            launch.program = {proc_.link(pid, "exe"), proc_.link(pid, "cwd"), "",
                              value_of(proc_.environment(pid, user_, "LD_LIBRARY_PATH"), "LD_LIBRARY_PATH")};
        }
        if (root.group != nullptr)
            launch.runtime = &root.group->runtime();
        else
            explore(launch, root.ranks);
        follow_forked_self(launch, root);
        launch.forked_self = root.forked_self.second;
        discovery.launches.push_back(std::move(launch));
    }
    note_lost_roots(known, discovery);
    for (MemberFinder& finder : member_finders_) finder.end_scan();
    return discovery;
}

}  // namespace pmix_watch
