#include "node/node_ranks.h"

#include "base/files.h"
#include "runtime/runtimes.h"

namespace pmix_watch {
namespace {

constexpr Millis first_wireup_interval = 8ms;
constexpr Millis longest_wireup = 2min;

// Processes that a rank started and that have lost their parent, by the pid of that rank's task.
// Work that was put into the background is still the rank's work.
std::map<pid_t, std::vector<pid_t>> orphans_by_rank(const proc::Reader& proc, const Roster& roster,
                                                    const Identity& user, std::map<pid_t, int>& refusals) {
    // An orphan keeps the variables that told its rank apart from every other on the node.
    constexpr std::string_view identifying =
        "SLURM_JOB_ID SLURM_STEP_ID SLURM_PROCID PMIX_NAMESPACE PMIX_RANK PMI_RANK PMI_ID";
    std::map<pid_t, std::vector<pid_t>> orphans;
    std::optional<std::map<Variables, pid_t>> ranks;
    std::map<pid_t, int> before = std::exchange(refusals, {});
    for (const pid_t orphan : proc.children(1)) {
        // Every step adds daemons of root's to this list. One refusal may be an exec in progress.
        if (before[orphan] >= 3 || !proc.is_debuggable_by(orphan, user)) {
            refusals[orphan] = std::min(before[orphan] + 1, 3);
            continue;
        }
        if (!ranks) {
            ranks.emplace();
            for (const RankEntry& entry : roster.ranks)
                if (!entry.ending) ranks->emplace(proc.environment(entry.pid, user, identifying), entry.pid);
        }
        const auto rank = ranks->find(proc.environment(orphan, user, identifying));
        if (rank != ranks->end() && !rank->first.empty() && rank->second != orphan)
            orphans[rank->second].push_back(orphan);
    }
    return orphans;
}

}  // namespace

void NodeRanks::adopt(const Roster& roster) {
    if (roster.generation != roster_.generation)
        std::erase_if(ranks_, [&](const auto& known) {
            return std::ranges::count(roster.ranks, known.first, &RankEntry::pid) == 0;
        });
    roster_ = roster;
    for (RankEntry& entry : roster_.ranks) {
        LocalRank& rank = ranks_.try_emplace(entry.pid, entry).first->second;
        entry.rank = rank.rank_in_group.value_or(entry.rank);
        rank.entry = entry;
    }
}

bool NodeRanks::is_wired_up() const {
    return !ranks_.empty() && std::ranges::all_of(ranks_, [](const auto& rank) {
        return rank.second.stage != Stage::unconnected && (rank.second.had_program || !rank.second.is_live());
    });
}

void NodeRanks::note_progress() {
    progressed_after_wireup_ |= is_wired_up();
    progressed_at_ = context_.kernel.now();
}

void NodeRanks::report_lateness(const LocalRank& rank, View& view) const {
    const LaunchSetup& setup = context_.setup;
    const Instant arrival =
        rank.connected_at.value_or(rank.entry.ending ? rank.entry.ending->at : context_.kernel.now());
    const Millis delay = elapsed(setup.started, arrival);
    // A step that went on working has a server with more patience, which mpi.conf can set.
    const bool went_on = progressed_at_ > arrival + 2 * context_.pace.tick + 5s;
    if (delay > setup.pmix_patience && !went_on && rank.runtime == nullptr)
        view.add(fact::Late{setup.pmix_patience}, Members::of_rank(rank.entry.rank, setup.node, delay));
}

void NodeRanks::read(bool only_unconnected) {
    forget_read_failure();
    if (could_have_connected()) network_.note_mpi();
    const bool sockets_changed = network_.take_news(ranks_);
    std::map<pid_t, std::vector<pid_t>> orphans;
    if (!only_unconnected && inspector_.saw_mpi())
        orphans = orphans_by_rank(context_.kernel, roster_, context_.setup.user, refusals_);

    const std::vector<pid_t> live = roster_.with_live_ranks();
    for (auto& [pid, rank] : ranks_) {
        if (!rank.is_live() || (only_unconnected && rank.stage != Stage::unconnected && rank.had_program))
            continue;
        rank.tree.refresh(context_.kernel, context_.setup.user, orphans[pid], live);
        learn_libraries(rank, !only_unconnected);
        inspector_.note_rank(rank, roster_);
        const bool may_have_dialled =
            sockets_changed && rank.entry.server_port != 0 && rank.stage == Stage::unconnected;
        if (!only_unconnected || may_have_dialled || rank.has_unseen_server()) list_descriptors(rank);
    }
    network_.read_sockets(ranks_, only_unconnected);
    // A socket that could not be listed has not been closed.
    if (read_failure() == 0) network_.update_stages(ranks_, context_.kernel.now());
}

void NodeRanks::list_descriptors(LocalRank& rank) {
    rank.open_devices.clear();
    rank.sockets.clear();
    rank.program_sockets.clear();
    for (Process& process : rank.tree.processes()) {
        proc::Descriptors open = context_.kernel.descriptors(process.pid);
        process.open_files = std::move(open.files);
        if (process.uses_mpi) inspector_.note_descriptors(rank, process, open.count);
        if (&process == rank.tree.program()) rank.program_sockets = open.sockets;
        rank.sockets.merge(open.sockets);
        rank.open_devices.merge(open.devices);
    }
    for (const uint64_t socket : rank.entry.inherited_sockets) rank.sockets.erase(socket);
}

// Names are enough to follow a usual launch as it wires up, and cost no worker. The files themselves are
// asked when a rank is examined, or where names leave open how it reaches its launcher.
void NodeRanks::learn_libraries(LocalRank& rank, bool may_ask) {
    const bool has_no_server =
        rank.entry.server_port == 0 && !rank.entry.pmi.watch && rank.entry.unwatched_socket == 0;
    // A lone script that has no network costs no probes.
    const bool could_be_in_group = roster_.rank_count > 1 || rank.runtime != nullptr ||
                                   std::ranges::any_of(rank.sockets, [this](uint64_t inode) {
                                       return network_.socket_of(inode) != nullptr;
                                   });
    for (Process& process : rank.tree.processes()) {
        if (process.stat.name == "slurmstepd") continue;
        if (may_ask || (process.uses_mpi && has_no_server)) reader_.learn_files(process);
        for (const Mapping& mapping : process.maps.code) {
            if (could_be_in_group)
                process.runtime = foremost_of(process.runtime, reader_.runtime_of(mapping));
            if (const worker::FileKind* kind = reader_.kind_of(mapping)) {
                process.uses_mpi = true;
                rank.has_own_pmi |= kind->is_own_pmi && has_no_server;
            }
        }
    }
}

// Far cheaper than the node's sockets. A static client shows later, when its rank is examined.
bool NodeRanks::could_have_connected() {
    return inspector_.saw_mpi() || std::ranges::any_of(ranks_, [this](auto& entry) {
               LocalRank& rank = entry.second;
               if (rank.is_live()) rank.tree.refresh(context_.kernel, context_.setup.user);
               return rank.entry.pmi.first_message || rank.tree.program() != nullptr;
           });
}

// Looks often at first, since a launch that fails does so quickly, and then ever more rarely.
Instant NodeRanks::look_at_wireup(bool hurried) {
    const Millis tick = context_.pace.tick;
    if (context_.kernel.now() - context_.setup.started > longest_wireup) network_.wireup_is_over();
    if (progressed_after_wireup_ || (is_wired_up() && wireup_interval_ >= std::min<Millis>(tick, 1s)))
        return Instant::max();
    if (hurried) wireup_interval_ = 0ms;
    if (!hurried && context_.kernel.now() < next_wireup_look_) return next_wireup_look_;

    if (could_have_connected()) read(true);
    if (std::ranges::any_of(ranks_, [](const auto& rank) { return rank.second.stage != Stage::unconnected; }))
        inspector_.inspect_directories_once(roster_);
    wireup_interval_ =
        std::clamp(wireup_interval_ * (is_wired_up() ? 4 : 3) / 2, first_wireup_interval, tick);
    return next_wireup_look_ = context_.kernel.now() + wireup_interval_;
}

void NodeRanks::forget_details() {
    for (auto& [pid, rank] : ranks_) {
        rank.tree.forget();
        rank.sockets.clear();
        rank.program_sockets.clear();
    }
    refusals_.clear();
    network_.rest();
}

}  // namespace pmix_watch
