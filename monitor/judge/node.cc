// Causes on one node: the PMIx directories, containers, space and limits, and the watcher's own means.
#include <fmt/core.h>

#include "base/text.h"
#include "judge/causes.h"
#include "judge/query.h"
#include "runtime/mpi/calls.h"

namespace pmix_watch {
namespace {

// The first fact of a topic, with the witnesses of all of them.
std::optional<std::pair<Fact, Members>> example_of(const View& step, Topic topic) {
    const auto all = facts_about(step, topic);
    if (all.empty()) return std::nullopt;
    return std::pair(all.front().first, witnesses(step, topic));
}

}  // namespace

MaybeCause pmix_unreachable(const Case& facts) {
    if (!involves_mpi(facts.step)) return std::nullopt;
    const Members failed = ranks_where(facts.step, [](const Condition& rank) {
        if (rank.exit) return rank.stage == Stage::unconnected && rank.exit->failed();
        return is_held(rank) && rank.stage != Stage::connected &&
               (rank.stage == Stage::unconnected || initializes(rank.call));
    });
    const auto among_the_failed = [&](Topic topic) {
        auto example = example_of(facts.step, topic);
        if (example && !example->second.ranks.overlaps(failed.ranks)) example.reset();
        return example;
    };
    const auto cause = [](const Members& who, std::string_view why, std::string advice,
                          std::map<std::string, std::string> evidence) {
        return Cause{"pmix_unreachable",
                     who,
                     fmt::format("{} on {} could not use the PMIx server: {}.", ranks_subject(who),
                                 nodes_text(who.nodes), why),
                     std::move(advice),
                     std::move(evidence),
                     false};
    };
    if (const auto user = among_the_failed(Topic::uid_changed))
        return cause(user->second,
                     fmt::format("the container changes the user id to {}, which the server refuses",
                                 user->first.subject),
                     "Keep your own user id in the container: no --fakeroot, no remapping to root.",
                     {{"uid_in_container", user->first.subject}});
    if (const auto directory = among_the_failed(Topic::dir_hidden))
        return cause(directory->second, fmt::format("the container hides {}", directory->first.subject),
                     "Bind that directory into the container, or set PMIX_MCA_gds=hash.",
                     {{"path", directory->first.subject}});
    if (const auto module = among_the_failed(Topic::security_module))
        return cause(module->second,
                     fmt::format("no handshake with PMIX_MCA_psec={} succeeded", module->first.subject),
                     "The container and the server must share a security module: try PMIX_MCA_psec=native.",
                     {{"security_module", module->first.subject}});
    if (const auto contained = among_the_failed(Topic::contained);
        contained && has_fact(facts.step, Topic::pmix_library))
        return cause(
            contained->second, "no handshake from inside the container succeeded",
            "The container's PMIx may lack the server's security module: try PMIX_MCA_psec=native, and "
            "keep the PMIX_ variables in the container's environment.",
            {{"client_library", facts_about(facts.step, Topic::pmix_library).front().first.subject}});
    return std::nullopt;
}

MaybeCause pmix_dir_owner(const Case& facts) {
    const auto example = example_of(facts.step, Topic::dir_owner);
    if (!example) return std::nullopt;
    const auto& [file, who] = *example;
    const auto details = split(file.value, ' ');
    Cause cause{
        "pmix_dir_owner",
        who,
        fmt::format("On {}, the PMIx server's {} has owner {} and mode {}, so the job's user cannot use it.",
                    nodes_text(who.nodes), file.subject, details.front(), details.back()),
        "Slurm 23.02.2 does this with PMIx 4 and older; 23.02.3 mends it. Meanwhile, PMIX_MCA_gds=hash "
        "avoids the files.",
        {{"path", file.subject},
         {"owner", std::string(details.front())},
         {"mode", std::string(details.back())}},
        false};
    cause.evidence["files"] = std::to_string(facts_about(facts.step, Topic::dir_owner).size());
    return cause;
}

MaybeCause no_space(const Case& facts) {
    const auto full = facts_about(facts.step, Topic::no_space);
    if (full.empty() || !involves_mpi(facts.step)) return std::nullopt;
    const Fact& directory = full.front().first;
    const Members who = witnesses(facts.step, Topic::no_space, directory.subject);
    return Cause{"no_space",
                 who,
                 fmt::format("{} is full on {}, and MPI keeps its session files and shared memory there.",
                             directory.subject, nodes_text(who.nodes)),
                 "Free space there, point TMPDIR elsewhere, or exclude the node and tell the admins.",
                 {{"path", directory.subject}, {"free_bytes", directory.value}},
                 false};
}

MaybeCause fd_limit(const Case& facts) {
    if (!facts.in_trouble() || !involves_mpi(facts.step)) return std::nullopt;
    const auto example = example_of(facts.step, Topic::fd_limit);
    if (!example) return std::nullopt;
    const auto& [limit, who] = *example;
    const bool reached = limit.value == "reached";
    return Cause{
        "fd_limit",
        who,
        fmt::format("{} on {} {} {} open files{}.", ranks_subject(who), nodes_text(who.nodes),
                    reached ? "reached the limit of" : "may have only", limit.subject,
                    reached ? "" : ", which is too few for MPI"),
        "Raise `ulimit -n` before srun or in the wrapper; Slurm passes the submitting shell's limit on.",
        {{"limit", limit.subject}}};
}

MaybeCause not_observable(const Case& facts) {
    const auto example = example_of(facts.step, Topic::blind);
    if (!example) return std::nullopt;
    Cause cause{
        "not_observable",
        example->second,
        fmt::format("On {}, the kernel does not provide {}, so a stall there is reported but never killed.",
                    nodes_text(example->second.nodes), example->first.subject),
        "The admins can check the kernel against the requirements in the installation guide.",
        {},
        false};
    for (const auto& [facility, members] : facts_about(facts.step, Topic::blind))
        cause.evidence[facility.subject] = facility.value;
    return cause;
}

MaybeCause bad_site_setting(const Case& facts) {
    const auto example = example_of(facts.step, Topic::site_error);
    if (!example) return std::nullopt;
    return Cause{
        "bad_site_setting",
        example->second,
        fmt::format("The pmix-watch line in plugstack.conf on {} has an error, so no step is killed.",
                    nodes_text(example->second.nodes)),
        "Tell the admins.",
        {{"error", example->first.subject}},
        false};
}

}  // namespace pmix_watch
