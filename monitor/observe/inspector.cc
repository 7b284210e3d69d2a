#include "observe/inspector.h"

#include <fcntl.h>
#include <fmt/core.h>

#include "base/text.h"
#include "runtime/mpi/libraries.h"

namespace pmix_watch {
namespace {

// Together these must fit into the moment for which a failed step's stderr stays open.
constexpr Millis patience_with_inspections{400};
constexpr size_t most_facts = 2048;

// MPI needs some 25 descriptors to start. A rank that runs out does so between two looks, and is gone.
constexpr uint64_t too_few_descriptors = 32;
constexpr uint64_t nearly_all_descriptors = 2;

}  // namespace

void Inspector::add(const Fact& fact, const Members& members) {
    if (facts_.size() < most_facts)
        facts_[{fact.topic, printable(fact.subject), printable(fact.value, 512)}].merge(members);
}

template <class Request>
void Inspector::ask(const Request& request, std::initializer_list<Topic> expected, const Members& members,
                    int fd) {
    for (const Fact& fact : worker_.call(request, patience_with_inspections, fd).value_or(worker::FactList()))
        if (std::find(expected.begin(), expected.end(), fact.topic) != expected.end()) add(fact, members);
}

void Inspector::note_rank(LocalRank& rank, const Roster& roster) {
    const Process* program = rank.tree.program();
    if (program == nullptr || std::exchange(rank.noted_layout, program->layout) == program->layout) return;
    const bool is_new = !std::exchange(rank.had_program, true);
    saw_mpi_ = true;
    for (const Mapping& mapping : program->maps.code) {
        const auto family = mpi_family(mapping.path);
        if (!family && !is_pmix_library(mapping.path)) continue;
        const Fact fact = family ? Fact{Topic::mpi_library, std::string(*family), mapping.path}
                                 : Fact{Topic::pmix_library, mapping.path};
        if (!facts_.contains(fact) && unversioned_.size() < 8)
            unversioned_[mapping.path] = mapped_file(program->pid, mapping);
        add(fact, member(rank));
    }
    if (!is_new) return;
    if (const auto limit = proc::descriptor_limit(program->pid); limit && *limit <= too_few_descriptors)
        add({Topic::fd_limit, std::to_string(*limit), "low"}, member(rank));
    if (rank.entry.server_port != 0) note_container(rank, *program, roster);
}

void Inspector::note_container(const LocalRank& rank, const Process& process, const Roster& roster) {
    if (const auto uid = proc::uid_inside(process.pid, setup_.user.uid); uid && *uid != setup_.user.uid)
        add({Topic::uid_changed, std::to_string(*uid)}, member(rank));
    // Holding the namespace keeps its mounts there after the rank has died.
    const UniqueFd mounts(open(fmt::format("/proc/{}/ns/mnt", process.pid).c_str(), O_RDONLY | O_CLOEXEC));
    const UniqueFd root(open(fmt::format("/proc/{}/root", process.pid).c_str(), O_PATH | O_CLOEXEC));
    if (!root || proc::link(getpid(), fmt::format("fd/{}", mounts.get())) == proc::link(getpid(), "ns/mnt"))
        return;
    add({Topic::contained}, member(rank));
    for (const auto& [name, module] : proc::environment(process.pid, "PMIX_MCA_psec"))
        add({Topic::security_module, module}, member(rank));
    ask(worker::InspectMounts{roster.server_directory}, {Topic::dir_hidden}, member(rank), root.get());
}

void Inspector::note_descriptors(const LocalRank& rank, const Process& process, size_t open) {
    if (const auto limit = proc::descriptor_limit(process.pid);
        limit && open + nearly_all_descriptors >= *limit)
        add({Topic::fd_limit, std::to_string(*limit), "reached"}, member(rank));
}

void Inspector::inspect_directories(const Roster& roster) {
    worker::InspectDirectories request{roster.other_directories, setup_.scratch_directories};
    if (!roster.server_directory.empty()) request.pmix.push_back(roster.server_directory);
    ask(request, {Topic::dir_owner, Topic::no_space}, here());
}

void Inspector::inspect_versions() {
    for (const auto& [path, library] : std::exchange(unversioned_, {}))
        if (library) ask(worker::InspectVersion{path}, {Topic::version}, here(), library.get());
}

void Inspector::inspect_program(const Roster& roster) {
    Members all;
    for (const RankEntry& entry : roster.ranks) all.merge(Members::of_rank(entry.rank, setup_.node));
    ask(roster.program, {Topic::mpi_library, Topic::pmix_library}, all);
}

void Inspector::inspect_after_trouble(const Roster& roster, bool wired_up) {
    if (saw_mpi_ || setup_.launcher != Launcher::srun) inspect_directories(roster);
    if (wired_up || !setup_.spans_nodes) return;
    if (setup_.launcher != Launcher::srun) {
        worker::InspectProgram launcher = roster.program;
        launcher.with_builds = true;
        ask(launcher, {Topic::library}, here());
    }
    // Last, since a name server that does not answer costs the worker its life.
    if (saw_mpi_ || setup_.launcher != Launcher::srun)
        ask(worker::InspectNames{setup_.names_to_check}, {Topic::resolves, Topic::reverse_name}, here());
}

void Inspector::report(View& view) const {
    for (const auto& [fact, members] : facts_) view.add(fact, members);
}

}  // namespace pmix_watch
