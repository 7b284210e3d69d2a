#include "node/inspector.h"

#include <fcntl.h>
#include <fmt/core.h>

#include "base/text.h"
#include "runtime/mpi/libraries.h"

namespace pmix_watch {
namespace {

// Together these must fit into the moment for which a failed step's stderr stays open.
constexpr Millis patience_with_inspections{400};
constexpr Millis patience_during_a_stall{2000};
constexpr size_t most_facts = 2048;

// MPI needs some 25 descriptors to start. A rank that runs out does so between two looks, and is gone.
constexpr uint64_t too_few_descriptors = 32;
constexpr uint64_t nearly_all_descriptors = 2;

}  // namespace

void Inspector::add(const Fact& fact, const Members& members) {
    if (facts_.size() < most_facts) facts_[fact.printable()].merge(members);
}

template <class... Expected, class Request>
bool Inspector::ask(const Request& request, const Members& members, int fd) {
    const auto facts = context_.commons.worker->call(
        request, is_stalled_ ? patience_during_a_stall : patience_with_inspections, fd);
    for (const Fact& fact : facts.value_or(worker::FactList()))
        if ((fact.as<Expected>() || ...)) add(fact, members);
    return facts.has_value();
}

void Inspector::note_rank(LocalRank& rank, const Roster& roster) {
    const Process* program = rank.tree.program();
    if (rank.has_own_pmi) add(fact::OwnPmi{}, member(rank));
    if (program == nullptr || std::exchange(rank.noted, {program->layout, reader_.files_known()}) ==
                                  std::pair(program->layout, reader_.files_known()))
        return;
    const bool is_new = !std::exchange(rank.had_program, true);
    saw_mpi_ = true;
    const auto& code = program->maps.code;
    const bool has_known_name =
        std::ranges::any_of(code, [](const Mapping& one) { return mpi_family(one.path).has_value(); });
    for (const Mapping& mapping : code) {
        const worker::FileKind* kind = reader_.kind_of(mapping);
        auto family = mpi_family(mapping.path);
        // Bindings show a family too, so evidence is used only where no name tells it.
        if (!has_known_name && kind != nullptr && !kind->family.empty()) family = kind->family;
        rank.speaks_only_pmix |= family == open_mpi;
        if (!family && !is_pmix_library(mapping.path) && (kind == nullptr || !kind->is_pmix)) continue;
        const Fact fact = family ? Fact(fact::MpiLibrary{std::string(*family), mapping.path})
                                 : fact::PmixLibrary{mapping.path};
        if (!facts_.contains(fact) && unversioned_.size() < 8)
            unversioned_[mapping.path] = mapped_file(context_.kernel, program->pid, mapping);
        add(fact, member(rank));
    }
    if (!is_new) return;
    if (const auto limit = context_.kernel.descriptor_limit(program->pid);
        limit && *limit <= too_few_descriptors)
        add(fact::FdLimit{*limit}, member(rank));
    note_user_namespace(rank, *program);
    if (rank.entry.server_port != 0) note_container(rank, *program, roster);
}

void Inspector::note_user_namespace(const LocalRank& rank, const Process& process) {
    if (const std::string name = context_.kernel.link(process.pid, "ns/user"); !name.empty())
        user_namespaces_[name].merge(member(rank));
}

void Inspector::note_container(const LocalRank& rank, const Process& process, const Roster& roster) {
    if (const auto uid = context_.kernel.uid_inside(process.pid, context_.setup.user.uid);
        uid && *uid != context_.setup.user.uid)
        add(fact::UidChanged{*uid}, member(rank));
    // Holding the namespace keeps its mounts there after the rank has died.
    const UniqueFd mounts(open(context_.kernel.path(process.pid, "ns/mnt").c_str(), O_RDONLY | O_CLOEXEC));
    const UniqueFd root(open(context_.kernel.path(process.pid, "root").c_str(), O_PATH | O_CLOEXEC));
    if (!root || context_.kernel.link(getpid(), fmt::format("fd/{}", mounts.get())) ==
                     context_.kernel.link(getpid(), "ns/mnt"))
        return;
    add(fact::Contained{}, member(rank));
    for (const auto& [name, module] :
         context_.kernel.environment(process.pid, context_.setup.user, "PMIX_MCA_psec"))
        add(fact::SecurityModule{module}, member(rank));
    ask<fact::DirHidden>(worker::InspectMounts{roster.directories.server}, member(rank), root.get());
}

void Inspector::note_descriptors(const LocalRank& rank, const Process& process, size_t open) {
    if (const auto limit = context_.kernel.descriptor_limit(process.pid);
        limit && open + nearly_all_descriptors >= *limit)
        add(fact::FdLimit{*limit, true}, member(rank));
}

bool Inspector::inspect_directories(const Roster& roster) {
    const worker::InspectDirectories request{roster.directories, context_.setup.scratch_directories};
    return ask<fact::DirOwner, fact::NoSpace>(request, here());
}

void Inspector::inspect_versions() {
    if (!context_.setup.is_first_node) return;
    for (const auto& [path, library] : std::exchange(unversioned_, {}))
        if (library) ask<fact::Version>(worker::InspectVersion{path}, here(), library.get());
}

void Inspector::inspect_directories_once(const Roster& roster) {
    if (std::exchange(directories_inspected_, true)) return;
    inspect_directories(roster);
    context_.commons.worker_needed_at = context_.kernel.now();
}

void Inspector::inspect_node_once() {
    if (doubt_) return;
    doubt_.emplace();
    for (const fact::Blind& lack : context_.kernel.missing_facilities(context_.setup.stepd)) {
        add(lack, here());
        if (lack.loss.empty() && doubt_->empty())
            doubt_ = (lack.cause.empty() ? "the kernel lacks " : lack.cause + " forbids ") + lack.facility;
    }
    inspect_versions();
}

void Inspector::inspect_at_end(const Roster& roster) {
    // Ranks may have ended before their libraries could be seen.
    const bool unseen = !saw_mpi_ && context_.setup.launcher == Launcher::srun &&
                        context_.kernel.now() - context_.setup.started < Millis(2000);
    // They explain a failure, or ranks that each ran alone.
    if (context_.setup.is_first_node && unseen && (roster.has_failed() || roster.rank_count > 1)) {
        Members all;
        for (const RankEntry& entry : roster.ranks)
            all.merge(Members::of_rank(entry.rank, context_.setup.node));
        ask<fact::MpiLibrary, fact::PmixLibrary>(worker::InspectProgram{roster.program}, all);
    }
    inspect_versions();
    if (saw_mpi_) inspect_node_once();
    if (saw_mpi_ && !roster.has_failed()) inspect_directories_once(roster);
}

void Inspector::inspect_after_trouble(const Roster& roster, bool wired_up) {
    const bool is_mpirun = context_.setup.launcher != Launcher::srun;
    if (!saw_mpi_ && !is_mpirun) return;
    is_stalled_ = !roster.with_live_ranks().empty();
    const auto tell_unless = [this](bool answered, const char* what) {
        if (!answered && is_stalled_) add(fact::Unchecked{what}, here());
    };
    tell_unless(inspect_directories(roster), "the directories that MPI writes to");
    if (!wired_up && context_.setup.spans_nodes) {
        if (is_mpirun)
            tell_unless(ask<fact::Library>(worker::InspectProgram{roster.program, true}, here()),
                        "the program's libraries");
        // Last, since a name server that does not answer costs the worker its life.
        tell_unless(ask<fact::Resolves, fact::ReverseName>(
                        worker::InspectNames{context_.setup.names_to_check}, here()),
                    "the names of the nodes");
    }
    is_stalled_ = false;
}

void Inspector::report(View& view) const {
    for (const auto& [fact, members] : facts_) view.add(fact, members);
    if (user_namespaces_.size() < 2) return;
    for (const auto& [name, members] : user_namespaces_) view.add(fact::UserNamespacesDiffer{}, members);
}

}  // namespace pmix_watch
