// Causes on one node: the PMIx directories, containers, space and limits, and the watcher's own means.
#include <fmt/core.h>

#include <csignal>

#include "base/text.h"
#include "judge/causes.h"
#include "judge/deaths.h"
#include "judge/query.h"

namespace pmix_watch {
namespace {

// The first fact of a type, with the witnesses of all of them. With `among`, only if some of those are.
template <class T>
std::optional<std::pair<T, Members>> example_of(const View& step, const RangeSet* among = nullptr) {
    const auto all = facts_about<T>(step);
    const Members who = witnesses<T>(step);
    if (all.empty() || (among != nullptr && !who.ranks.overlaps(*among))) return std::nullopt;
    return std::pair(all.front().first, who);
}

}  // namespace

MaybeCause pmix_unreachable(const Case& facts) {
    if (!involves_mpi(facts.step)) return std::nullopt;
    const Members failed = ranks_where(facts.step, [](const Condition& rank) {
        if (rank.exit) return rank.stage == Stage::unconnected && rank.exit->failed();
        return is_held(rank) && rank.stage != Stage::connected &&
               (rank.stage == Stage::unconnected || rank.call.initializes());
    });
    const auto cause = [](const Members& who, std::string_view why, std::string advice,
                          std::map<std::string, std::string> evidence) {
        return Cause{Code::pmix_unreachable,
                     who,
                     fmt::format("{} on {} could not use the PMIx server: {}.", ranks_subject(who),
                                 nodes_text(who.nodes), why),
                     std::move(advice),
                     std::move(evidence),
                     false};
    };
    if (const auto user = example_of<fact::UidChanged>(facts.step, &failed.ranks))
        return cause(
            user->second,
            fmt::format("the container changes the user id to {}, which the server refuses", user->first.uid),
            "Keep your own user id in the container: no --fakeroot, no remapping to root.",
            {{"uid_in_container", std::to_string(user->first.uid)}});
    if (const auto directory = example_of<fact::DirHidden>(facts.step, &failed.ranks))
        return cause(directory->second, fmt::format("the container hides {}", directory->first.path),
                     "Bind that directory into the container, or set PMIX_MCA_gds=hash.",
                     {{"path", directory->first.path}});
    if (const auto module = example_of<fact::SecurityModule>(facts.step, &failed.ranks))
        return cause(module->second,
                     fmt::format("no handshake with PMIX_MCA_psec={} succeeded", module->first.name),
                     "The container and the server must share a security module: try PMIX_MCA_psec=native.",
                     {{"security_module", module->first.name}});
    if (const auto contained = example_of<fact::Contained>(facts.step, &failed.ranks);
        contained && has_fact<fact::PmixLibrary>(facts.step))
        return cause(
            contained->second, "no handshake from inside the container succeeded",
            "The container's PMIx may lack the server's security module: try PMIX_MCA_psec=native, and "
            "keep the PMIX_ variables in the container's environment.",
            {{"client_library", facts_about<fact::PmixLibrary>(facts.step).front().first.path}});
    return std::nullopt;
}

MaybeCause pmix_dir_owner(const Case& facts) {
    const auto example = example_of<fact::DirOwner>(facts.step);
    if (!example) return std::nullopt;
    const auto& [file, who] = *example;
    const std::string mode = fmt::format("{:04o}", file.mode);
    Cause cause{
        Code::pmix_dir_owner,
        who,
        fmt::format("On {}, the PMIx server's {} has owner {} and mode {}, so the job's user cannot use it.",
                    nodes_text(who.nodes), file.path, file.owner, mode),
        "Slurm 23.02.2 does this with PMIx 4 and older; 23.02.3 mends it. Meanwhile, PMIX_MCA_gds=hash "
        "avoids the files.",
        {{"path", file.path}, {"owner", file.owner}, {"mode", mode}},
        false};
    cause.evidence["files"] = std::to_string(facts_about<fact::DirOwner>(facts.step).size());
    return cause;
}

MaybeCause no_space(const Case& facts) {
    const auto full = facts_about<fact::NoSpace>(facts.step);
    if (full.empty() || !involves_mpi(facts.step)) return std::nullopt;
    const fact::NoSpace& directory = full.front().first;
    Members who;
    for (const auto& [other, members] : full)
        if (other.path == directory.path) who.merge(members);
    return Cause{Code::no_space,
                 who,
                 fmt::format("{} is full on {}, and MPI keeps its session files and shared memory there.",
                             directory.path, nodes_text(who.nodes)),
                 "Free space there, point TMPDIR elsewhere, or exclude the node and tell the admins.",
                 {{"path", directory.path}, {"free_bytes", std::to_string(directory.free_bytes)}},
                 false};
}

MaybeCause fd_limit(const Case& facts) {
    if (!facts.in_trouble() || !involves_mpi(facts.step)) return std::nullopt;
    const auto example = example_of<fact::FdLimit>(facts.step);
    if (!example) return std::nullopt;
    const auto& [limit, who] = *example;
    return Cause{
        Code::fd_limit,
        who,
        fmt::format("{} on {} {} {} open files{}.", ranks_subject(who), nodes_text(who.nodes),
                    limit.reached ? "reached the limit of" : "may have only", limit.limit,
                    limit.reached ? "" : ", which is too few for MPI"),
        "Raise `ulimit -n` before srun or in the wrapper; Slurm passes the submitting shell's limit on.",
        {{"limit", std::to_string(limit.limit)}}};
}

MaybeCause single_copy_denied(const Case& facts) {
    const Members who = witnesses<fact::UserNamespacesDiffer>(facts.step);
    const auto death = first_death(facts.step);
    // The copy fails inside MPI, which then crashes or aborts.
    const bool fits = death && (is_crash(death->exit) || death->exit == Exit{Exit::Kind::signal, SIGABRT});
    if (!fits || !who.ranks.overlaps(death->who.ranks) || !uses_mpi(facts.step)) return std::nullopt;
    return Cause{
        Code::single_copy_denied,
        who,
        fmt::format("The ranks on {} have different user namespaces, so the kernel denies MPI its direct "
                    "copies between them.",
                    nodes_text(who.nodes)),
        "Let the ranks of a node share one, as apptainer's --sharens does. Or switch those copies off: "
        "UCX_TLS=^cma, OMPI_MCA_smsc=^cma or OMPI_MCA_btl_vader_single_copy_mechanism=none.",
        {{"exit", death->exit.text()}},
        false};
}

MaybeCause output_blocked(const Case& facts) {
    const Members who = witnesses<fact::OutputBlocked>(facts.step);
    if (who.empty()) return std::nullopt;
    return Cause{Code::output_blocked,
                 who,
                 fmt::format("{} on {} cannot write, since nothing reads the step's output.",
                             ranks_subject(who), nodes_text(who.nodes)),
                 "Look at what follows srun or mpirun in the pipe, and whether the terminal is paused. The "
                 "step goes on once that reads.",
                 {},
                 false};
}

std::string_view advice_on_outside_wait(Obstacle obstacle) {
    if (obstacle == Obstacle::file_lock)
        return "Find the process that holds the lock, perhaps on another node. The step goes on once that "
               "lets go.";
    if (obstacle == Obstacle::semaphore)
        return "A job that was killed may have left the semaphore taken. Remove it once no job uses it.";
    if (obstacle == Obstacle::display)
        return "hwloc takes whatever listens on the ports from 6000 for a display. HWLOC_COMPONENTS=-gl "
               "stops that.";
    return "Find what is at the other end. The step goes on once that answers.";
}

MaybeCause blocked_outside(const Case& facts) {
    const auto is_blocked = [](const Condition& rank) { return is_held(rank) && !rank.blocked_on.empty(); };
    for (const auto& [rank, who] : facts.step.groups)
        if (is_blocked(rank))
            return Cause{Code::blocked_outside,
                         ranks_where(facts.step, is_blocked),
                         fmt::format("{} on {} {} inside {}, {}.", ranks_subject(who), nodes_text(who.nodes),
                                     agreeing(who, "is", "are"), rank.call.name, rank.blocked_on),
                         std::string(advice_on_outside_wait(rank.obstacle)),
                         {{"blocked_on", rank.blocked_on}},
                         false};
    return std::nullopt;
}

MaybeCause uninterruptible(const Case& facts) {
    const auto example = example_of<fact::Uninterruptible>(facts.step);
    if (!example) return std::nullopt;
    const auto& [wait, who] = *example;
    Cause cause{
        Code::uninterruptible, who,
        fmt::format("{} on {} {} in uninterruptible sleep, waiting for {}.", ranks_subject(who),
                    nodes_text(who.nodes), agreeing(who, "is", "are"),
                    wait.path.empty() ? "a file system or a device" : wait.path),
        "Ask the admins to check that file system or device. The step goes on by itself once it answers."};
    if (!wait.path.empty()) cause.evidence["path"] = wait.path;
    if (!wait.mount.empty()) cause.evidence["mount"] = wait.mount;
    return cause;
}

static MaybeCause not_checked(const Case& facts) {
    const auto example = example_of<fact::Unchecked>(facts.step);
    if (!example) return std::nullopt;
    return Cause{Code::not_observable,
                 example->second,
                 fmt::format("On {}, a check of {} got no answer in time, so a fault there may go unnamed.",
                             nodes_text(example->second.nodes), example->first.what),
                 "Ask the admins whether the node's file systems and name service are well.",
                 {{"unchecked", example->first.what}},
                 false};
}

MaybeCause not_observable(const Case& facts) {
    const auto all = facts_about<fact::Blind>(facts.step);
    if (all.empty()) return not_checked(facts);
    const auto& [worst, where] =
        *std::min_element(all.begin(), all.end(), [](const auto& one, const auto& other) {
            return one.first.loss.empty() && !other.first.loss.empty();
        });
    Cause cause{Code::not_observable,
                witnesses<fact::Blind>(facts.step),
                fmt::format("On {}, {} {}, so {}.", nodes_text(where.nodes),
                            worst.cause.empty() ? "the kernel does not provide" : worst.cause + " forbids",
                            worst.facility,
                            worst.loss.empty() ? "a stall there is reported but never killed" : worst.loss),
                "The admins can check the node against the requirements in the installation guide.",
                {},
                false};
    for (const auto& [lack, members] : all)
        cause.evidence[lack.facility] =
            lack.cause.empty() ? lack.error : fmt::format("{} forbids it ({})", lack.cause, lack.error);
    return cause;
}

MaybeCause bad_site_setting(const Case& facts) {
    const auto example = example_of<fact::SiteError>(facts.step);
    if (!example) return std::nullopt;
    return Cause{
        Code::bad_site_setting,
        example->second,
        fmt::format("The pmix-watch line in plugstack.conf on {} has an error, so no step is killed.",
                    nodes_text(example->second.nodes)),
        "Tell the admins.",
        {{"error", example->first.error}},
        false};
}

MaybeCause hook_failed(const Case& facts) {
    const auto example = example_of<fact::HookFailed>(facts.step);
    if (!example) return std::nullopt;
    const Members where = witnesses<fact::HookFailed>(facts.step);
    return Cause{Code::hook_failed,
                 where,
                 fmt::format("A trial of the site's hook failed on {}.", nodes_text(where.nodes)),
                 "Syslog there has what the hook printed.",
                 {{"error", example->first.error}},
                 false};
}

}  // namespace pmix_watch
