#include "runtime/mpi/calls.h"

#include <algorithm>

#include "base/text.h"

namespace pmix_watch {
namespace {

constexpr std::string_view window_lock_calls =
    "MPI_Win_lock MPI_Win_lock_all MPI_Win_unlock MPI_Win_unlock_all MPI_Win_flush MPI_Win_flush_all "
    "MPI_Win_flush_local MPI_Win_flush_local_all";
constexpr std::string_view other_one_sided_calls =
    "MPI_Put MPI_Get MPI_Accumulate MPI_Get_accumulate MPI_Fetch_and_op MPI_Compare_and_swap MPI_Rput "
    "MPI_Rget MPI_Raccumulate MPI_Rget_accumulate MPI_Win_fence MPI_Win_post MPI_Win_start MPI_Win_complete "
    "MPI_Win_wait MPI_Win_test MPI_Win_sync";

constexpr std::string_view calls_by_frequency =
    "MPI_Allreduce MPI_Isend MPI_Barrier MPI_Bcast MPI_Irecv MPI_Send MPI_Recv MPI_Waitall MPI_Wait "
    "MPI_Sendrecv MPI_Reduce MPI_Iallreduce MPI_Startall MPI_Start MPI_Allgather MPI_Alltoall MPI_Gather "
    "MPI_Ibarrier";

constexpr std::string_view resting_functions = "*sleep *sched_yield *select *poll *epoll_wait thrd_yield";

// What OpenSHMEM's calls were named before they had a prefix.
constexpr std::pair<std::string_view, std::string_view> old_shmem_names[] = {
    {"start_pes", "shmem_init"},  {"globalexit", "shmem_global_exit"}, {"my_pe", "shmem_my_pe"},
    {"_my_pe", "shmem_my_pe"},    {"num_pes", "shmem_n_pes"},          {"_num_pes", "shmem_n_pes"},
    {"shmalloc", "shmem_malloc"}, {"shmemalign", "shmem_align"},       {"shrealloc", "shmem_realloc"},
    {"shfree", "shmem_free"}};

// Drops what Fortran's and the large-count bindings append.
std::string_view without_binding_suffix(std::string_view name) {
    while (name.ends_with('_')) name.remove_suffix(1);
    for (const std::string_view suffix :
         {"_large", "_f08ts", "_f08", "_f90", "_fts", "_cptr", "_cdesc", "_f", "_c"})
        if (name.ends_with(suffix)) name.remove_suffix(suffix.size());
    return name;
}

// Takes a symbol in lower case, as does the next.
std::optional<std::string> mpi_call_of(std::string_view symbol) {
    const bool open_mpi_fortran = symbol.starts_with("ompi_") && symbol.ends_with("_f");
    const bool is_extension = has_word("mpix_* pmpix_*", symbol);
    if (!open_mpi_fortran && !is_extension && !has_word("mpi_* pmpi_*", symbol)) return std::nullopt;
    std::string call(without_binding_suffix(symbol.substr(symbol.find('_') + 1)));
    if (call.empty() || call[0] < 'a' || call[0] > 'z') return std::nullopt;
    call[0] = static_cast<char>(call[0] - 'a' + 'A');
    return (is_extension ? "MPIX_" : "MPI_") + call;
}

std::optional<std::string> shmem_call_of(std::string_view symbol) {
    symbol = without_binding_suffix(symbol);
    if (symbol.starts_with('p')) symbol.remove_prefix(1);
    for (const auto& [old, name] : old_shmem_names)
        if (symbol == old) return std::string(name);
    // Other libraries use this prefix too, for shared memory of their own.
    return symbol.starts_with("shmem") && class_of(symbol) ? std::optional<std::string>(symbol)
                                                           : std::nullopt;
}

Call::Object object_of(std::string_view call) {
    if (has_word(window_lock_calls, call)) return Call::Object::window_lock;
    if (has_word(other_one_sided_calls, call)) return Call::Object::window;
    if (!call.starts_with("MPI_File_")) return Call::Object::none;
    if (contains(call, "read")) return Call::Object::read_file;
    return contains(call, "write") ? Call::Object::written_file : Call::Object::file;
}

}  // namespace

std::optional<std::string> call_of_symbol(std::string_view symbol) {
    symbol = symbol.substr(0, symbol.find_first_of("@."));
    if (has_word("PMIx_* PMI_* PMI2_*", symbol)) return std::string(symbol);
    // Open MPI's entry points jump to these, and so leave no frame of their own.
    if (symbol == "ompi_mpi_finalize") return "MPI_Finalize";
    if (symbol == "ompi_mpi_init") return "MPI_Init";
    if (symbol == "oshmem_shmem_finalize") return "shmem_finalize";

    const std::string lower = lower_case(symbol);
    if (auto call = mpi_call_of(lower)) return call;
    return shmem_call_of(lower);
}

std::optional<Call> mpi_call_named(std::string_view name) {
    using enum Call::Family;
    const auto family = name == unnamed_call                 ? unnamed
                        : has_word("MPI_* MPIX_*", name)     ? mpi
                        : has_word("shmem_* shmemx_*", name) ? shmem
                        : name.starts_with("PMI")            ? pmi
                                                             : none;
    if (family == none) return std::nullopt;
    return Call{std::string(name), class_of(name).value_or(Call::Kind::individual), family, object_of(name)};
}

const std::vector<std::string_view>& common_calls() {
    static const auto calls = words(calls_by_frequency);
    return calls;
}

size_t rarity(const Call& call) {
    const auto& known = common_calls();
    const auto place = static_cast<size_t>(std::find(known.begin(), known.end(), call.name) - known.begin());
    return call.initializes() || call.finalizes() ? place + 1 : place;
}

bool is_resting(std::string_view function) {
    return has_word(resting_functions, function);
}

}  // namespace pmix_watch
