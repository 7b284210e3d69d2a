// Causes in how the ranks were started: Slurm's layout, the launcher, and its daemons.
#include <fmt/core.h>

#include "base/text.h"
#include "judge/causes.h"
#include "judge/deaths.h"
#include "judge/query.h"

namespace pmix_watch {
namespace {

struct ProtocolMismatch {
    Members who;
    std::string family;
    bool needs_pmix = false;
    std::string offered;  // "srun --mpi=pmix"
    std::string remedy;
    std::map<std::string, std::string> evidence;
};

// No rank reached a server, and its MPI does not speak what the launcher offers.
std::optional<ProtocolMismatch> protocol_mismatch(const Case& facts) {
    const auto libraries = facts_about<fact::MpiLibrary>(facts.step);
    if (libraries.empty() || facts.step.wireup.connected > 0 || has_fact<fact::Trains>(facts.step) ||
        has_fact<fact::OwnPmi>(facts.step))
        return std::nullopt;
    const auto& [library, who] = libraries.front();
    const Launcher launcher = facts.circumstances.launcher;
    const std::string& mpi_type = facts.circumstances.mpi_type;

    const bool wants_pmix = library.needs_pmix || has_fact<fact::PmixLibrary>(facts.step);
    const bool offers_pmix =
        launcher == Launcher::openmpi || (launcher == Launcher::srun && mpi_type.starts_with("pmix"));
    const bool offers_pmi =
        launcher == Launcher::hydra || (launcher == Launcher::srun && !offers_pmix && !mpi_type.empty());
    if (wants_pmix ? offers_pmix : offers_pmi) return std::nullopt;

    ProtocolMismatch mismatch{who, library.family, library.needs_pmix};
    mismatch.offered = launcher == Launcher::hydra ? "Hydra's mpiexec"
                       : launcher == Launcher::openmpi
                           ? "Open MPI's mpirun"
                           : "srun --mpi=" + (mpi_type.empty() ? "none" : mpi_type);
    const char* working = wants_pmix ? "--mpi=pmix" : "--mpi=pmi2";
    mismatch.remedy =
        fmt::format("Start it with srun {}, or with {}'s own mpiexec.", working, library.family);
    if (library.family == "Intel MPI")
        mismatch.remedy += " Under srun, point I_MPI_PMI_LIBRARY at Slurm's libpmi2.so.";
    mismatch.evidence = {
        {"library", library.path}, {"started_by", mismatch.offered}, {"would_work", working}};
    return mismatch;
}

}  // namespace

MaybeCause het_node_order(const Case& facts) {
    const Members misplaced = witnesses<fact::NodeMisplaced>(facts.step);
    if (misplaced.empty() || !facts.circumstances.slurm_confuses_unsorted_components ||
        !facts.circumstances.mpi_type.starts_with("pmix") || !uses_mpi(facts.step))
        return std::nullopt;
    // Slurm's own answer to this fault is SIGKILL, so a rank that ended otherwise had trouble of its own.
    if (const auto death = first_death(facts.step); death && death->alone && !came_from_outside(death->exit))
        return std::nullopt;
    return Cause{
        Code::het_node_order,
        misplaced,
        fmt::format(
            "This heterogeneous step's components are not in the order of their node names, and Slurm "
            "{} then takes {} for one another when it wires up PMIx.",
            facts.circumstances.slurm_version, nodes_text(misplaced.nodes)),
        fmt::format("Reorder the components so that their nodes come in sorted order ({}). Slurm 23.02.2 "
                    "mends this mix-up, but a later release can still hang on such a step.",
                    nodes_text(facts.step.nodes)),
        {{"slurm_version", facts.circumstances.slurm_version},
         {"fixed_in", "23.02.2"},
         {"misplaced_nodes", misplaced.nodes.text()}},
        false};
}

MaybeCause nested_srun(const Case& facts) {
    const auto pending = facts_about<fact::SrunPending>(facts.step);
    // Creating a step takes a moment even when nothing is in its way.
    if (pending.empty() || pending.front().second.age() < 1s) return std::nullopt;
    const auto& [srun, who] = pending.front();
    return Cause{
        Code::nested_srun,
        who,
        fmt::format("The launcher on {} started its daemons with srun, and that step has not begun: it most "
                    "likely waits for CPUs or memory that another step of this job holds.",
                    nodes_text(who.nodes)),
        "Run mpirun straight from the batch script or the salloc shell, not inside srun; or start the "
        "program with srun alone; or set SLURM_OVERLAP=1.",
        {{"command", srun.command}, {"waited", format_duration(who.age())}},
        false};
}

MaybeCause daemon_died(const Case& facts) {
    // A daemon that is killed or that reports a failed rank is a consequence.
    MaybeCause cause;
    const auto death = first_death(facts.step);
    for (const auto& [daemon, who] : facts_about<fact::DaemonExit>(facts.step)) {
        const Exit exit = daemon.exit;
        const bool crashed = exit.kind == Exit::Kind::signal && !came_from_outside(exit);
        const bool before_its_ranks =
            who.nodes.without(witnesses<fact::RanksUnseen>(facts.step).nodes).empty();
        const bool before_any_rank = !death || who.age() > death->who.age() + 250ms;
        if (came_from_outside(exit)
                ? who.nodes == facts.step.nodes || !before_any_rank || facts.situation != Situation::stalled
                : !crashed && !(before_its_ranks && (before_any_rank || came_from_outside(death->exit))))
            continue;
        cause = Cause{
            Code::daemon_died,
            who,
            fmt::format("The launcher's daemon {} on {} {}{}.", daemon.name, nodes_text(who.nodes),
                        exit.text(), before_its_ranks ? " before it started any rank" : ""),
            "Whatever node mpirun's own message names, look at these: check that they have the same MPI "
            "installation as the rest, and can reach the node of mpirun.",
            {{"daemon", daemon.name}, {"exit", exit.text()}},
            false};
        cause->evidence[exit.kind == Exit::Kind::signal ? "signal" : "code"] = std::to_string(exit.value);
        if (crashed) break;
    }
    return cause;
}

MaybeCause library_skew(const Case& facts) {
    std::map<std::string, std::vector<std::pair<fact::Library, Members>>> builds;
    for (const auto& library : facts_about<fact::Library>(facts.step))
        builds[library.first.name].push_back(library);

    Cause cause{.code = Code::library_skew, .blames_ranks = false};
    std::vector<std::string> names;
    for (auto& [name, copies] : builds) {
        if (std::ranges::all_of(copies, [&, first = copies[0]](const auto& copy) {
                return copy.first.build_id == first.first.build_id;
            }))
            continue;
        std::stable_sort(copies.begin(), copies.end(), [](const auto& one, const auto& other) {
            return one.second.nodes.size() > other.second.nodes.size();
        });
        constexpr size_t most_named = 8;
        if (names.size() < most_named) names.push_back(name);
        for (const auto& copy : copies) {
            if (&copy != copies.data()) cause.who.merge(copy.second);
            if (names.back() == name)
                cause.evidence[name + " on " + nodes_text(copy.second.nodes)] =
                    copy.first.path + ' ' + copy.first.build_id;
        }
    }
    if (names.empty()) return std::nullopt;
    cause.summary = fmt::format("{} and the other nodes load different builds of {}.",
                                nodes_text(cause.who.nodes), join(names, ", "));
    cause.advice =
        "Install the same MPI on every node, or load the same module there. The evidence has each path and "
        "build id.";
    return cause;
}

MaybeCause launcher_mismatch(const Case& facts) {
    const auto mismatch = facts.situation == Situation::failed ? protocol_mismatch(facts) : std::nullopt;
    if (!mismatch) return std::nullopt;
    // A program that runs well as singletons may fail for reasons of its own. Only Open MPI refuses to start.
    if (!mismatch->needs_pmix || facts.step.rank_count == 0) return std::nullopt;
    if (any_rank(facts.step, exited_cleanly)) return std::nullopt;
    return Cause{
        Code::launcher_mismatch,
        mismatch->who,
        fmt::format("The program uses {}, which cannot be started by {}: no rank reached a server. Nothing "
                    "needs rebuilding.",
                    mismatch->family, mismatch->offered),
        mismatch->remedy,
        mismatch->evidence,
        false};
}

MaybeCause singletons(const Case& facts) {
    const auto mismatch = facts.step.rank_count > 1 ? protocol_mismatch(facts) : std::nullopt;
    if (!mismatch) return std::nullopt;
    return Cause{Code::singletons,
                 mismatch->who,
                 fmt::format("The {} tasks use {}, which does not wire up under {}: each is rank 0 of 1.",
                             facts.step.rank_count, mismatch->family, mismatch->offered),
                 mismatch->remedy,
                 mismatch->evidence,
                 false};
}

MaybeCause launcher_blocked(const Case& facts) {
    for (const auto& [launcher, who] : facts_about<fact::LauncherBlocked>(facts.step))
        if (who.age() >= 1s &&
            (facts.step.groups.empty() || ranks_accounted_for(facts.step) < facts.step.rank_count))
            return Cause{Code::blocked_outside,
                         who,
                         fmt::format("{} on {} has started no rank, and is {}.", launcher.name,
                                     nodes_text(who.nodes), launcher.blocked_on),
                         std::string(advice_on_outside_wait(launcher.obstacle)),
                         {{"blocked_on", launcher.blocked_on}},
                         false};
    return std::nullopt;
}

MaybeCause init_twice(const Case& facts) {
    Cause cause{.code = Code::init_twice,
                .who = witnesses<fact::InitsAgain>(facts.step),
                .advice =
                    "A rank's place in the launch can be taken only once. Start the other program with "
                    "MPI_Comm_spawn, or with srun and without the PMI_ and PMIX_ variables.",
                .blames_ranks = false};
    if (const Members failing = witnesses<fact::InitsFail>(facts.step); !failing.empty()) {
        cause.who = failing;
        cause.summary = fmt::format("{} on {} {} starting processes that fail in MPI_Init as the same rank.",
                                    ranks_subject(failing), nodes_text(failing.nodes),
                                    agreeing(failing, "keeps", "keep"));
        cause.advice =
            "A rank's place in the launch can be taken only once. With Python's multiprocessing, "
            "import mpi4py only under `if __name__ == \"__main__\"`.";
        return cause;
    }
    if (!cause.who.empty()) {
        cause.summary =
            fmt::format("{} on {} started another MPI program, which hangs in MPI_Init as the same rank.",
                        ranks_subject(cause.who), nodes_text(cause.who.nodes));
        return cause;
    }
    // A rank that crashed or was killed has trouble of its own.
    const auto death = first_death(facts.step);
    cause.who = witnesses<fact::MoreClients>(facts.step);
    if (cause.who.empty() || !death || death->exit.kind != Exit::Kind::code || is_crash(death->exit) ||
        !any_rank(facts.step, [](const Condition& rank) { return rank.stage != Stage::unconnected; }))
        return std::nullopt;
    cause.summary = fmt::format(
        "More processes than ranks connected to the PMIx server on {}, as happens when a rank "
        "starts another MPI program. Then a rank {}.",
        nodes_text(cause.who.nodes), death->exit.text());
    return cause;
}

MaybeCause ranks_spawned(const Case& facts) {
    constexpr size_t most_named = 3;
    const auto worlds = facts_about<fact::Spawned>(facts.step);
    if (worlds.empty()) return std::nullopt;
    Cause cause{.code = Code::ranks_spawned,
                .who = witnesses<fact::Spawned>(facts.step),
                .advice = "Spawned ranks are numbered after those that were started first.",
                .blames_ranks = false};
    std::vector<std::string> sentences;
    for (const auto& [world, who] : worlds)
        if (sentences.size() < most_named)
            sentences.push_back(fmt::format("{} {} spawned: rank {} is rank 0 of {} own MPI_COMM_WORLD.",
                                            ranks_subject(who), agreeing(who, "was", "were"), world.first,
                                            agreeing(who, "its", "their")));
    cause.summary = join(sentences, " ");
    return cause;
}

MaybeCause launcher_failed(const Case& facts) {
    const auto cause = [](const fact::DaemonExit& process, const Members& who) {
        return Cause{Code::launcher_failed,
                     who,
                     fmt::format("{} on {} {}, and no rank was seen to fail first.", process.name,
                                 nodes_text(who.nodes), process.exit.text()),
                     "See the launcher's own message in the job's output.",
                     {{"launcher", process.name}, {"exit", process.exit.text()}},
                     false};
    };
    for (const auto& [launcher, who] : facts_about<fact::LauncherExit>(facts.step))
        return cause(launcher, who);
    for (const auto& [daemon, who] : facts_about<fact::DaemonExit>(facts.step)) return cause(daemon, who);
    return std::nullopt;
}

}  // namespace pmix_watch
