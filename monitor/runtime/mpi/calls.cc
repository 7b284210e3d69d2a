#include "runtime/mpi/calls.h"

#include <algorithm>

#include "base/text.h"

namespace pmix_watch {
namespace {

constexpr std::string_view polling_calls =
    "MPI_Test MPI_Testall MPI_Testany MPI_Testsome MPI_Iprobe MPI_Improbe MPI_Request_get_status* "
    "MPI_Win_test MPI_Parrived PMIx_Progress";
// Any call that is in neither list counts as communicating, since mistaken progress harms no job.
constexpr std::string_view local_calls =
    "MPI_Wtime MPI_Wtick MPI_Initialized MPI_Finalized MPI_Is_thread_main MPI_Query_thread MPI_Pcontrol "
    "MPI_Comm_rank MPI_Comm_size MPI_Comm_group MPI_Comm_compare MPI_Comm_test_inter MPI_Comm_remote_* "
    "MPI_Comm_get_* MPI_Type_* MPI_Group_* MPI_Info_* MPI_Op_* MPI_Attr_* MPI_Keyval_* MPI_Status_* MPI_T_* "
    "MPI_Error* MPI_Add_error_* MPI_Pack* MPI_Unpack* MPI_Aint_* MPI_Abi_* MPI_Sizeof* MPI_Address "
    "MPI_Get_address MPI_Get_count MPI_Get_elements* MPI_Get_processor_name MPI_Get_version "
    "MPI_Get_library_version MPI_Cart_rank MPI_Cart_coords MPI_Cart_shift MPI_Cart_get MPI_Cartdim_get "
    "MPI_Dims_create MPI_Topo_test MPI_Alloc_mem MPI_Free_mem MPI_Reduce_local MPI_Request_free "
    "MPI_Test_cancelled MPI_Win_sync MPI_Win_shared_query MPI_File_get_* *_f2c *_c2f *_attr *_keyval "
    "*_errhandler *_set_name *_get_name *_fn PMIx_Error_string PMIx_Initialized PMIx_Get_version "
    "PMIx_Info_* PMIx_Value_* PMIx_Load_* PMIx_Data_*";

constexpr std::string_view init_calls =
    "MPI_Init MPI_Init_thread MPI_Session_init PMIx_Init PMI_Init PMI2_Init";
constexpr std::string_view finalize_calls =
    "MPI_Finalize MPI_Session_finalize PMIx_Finalize PMI_Finalize PMI2_Finalize";
constexpr std::string_view collective_calls =
    "MPI_Barrier MPI_Bcast MPI_Reduce MPI_Allreduce MPI_Reduce_scatter* MPI_Scan MPI_Exscan MPI_Gather* "
    "MPI_Scatter* MPI_Allgather* MPI_Alltoall* MPI_Neighbor_* MPI_Comm_dup* MPI_Comm_split* "
    "MPI_Comm_create* MPI_Cart_create MPI_Cart_sub MPI_Graph_create MPI_Dist_graph_create* MPI_Intercomm_* "
    "MPI_Win_create* MPI_Win_allocate* MPI_Win_fence MPI_Win_free MPI_File_open MPI_File_close "
    "MPI_File_set_view *_all *_ordered PMIx_Fence PMIx_Group_construct PMI_Barrier PMI2_KVS_Fence";
constexpr std::string_view dynamic_calls =
    "MPI_Comm_accept MPI_Comm_connect MPI_Comm_join MPI_Comm_spawn* MPI_Lookup_name PMIx_Connect PMIx_Spawn "
    "PMIx_Lookup";
constexpr std::string_view calls_by_frequency =
    "MPI_Allreduce MPI_Isend MPI_Barrier MPI_Bcast MPI_Irecv MPI_Send MPI_Recv MPI_Waitall MPI_Wait "
    "MPI_Sendrecv MPI_Reduce MPI_Iallreduce MPI_Startall MPI_Start MPI_Allgather MPI_Alltoall MPI_Gather "
    "MPI_Ibarrier";

constexpr std::string_view resting_functions = "*sleep *sched_yield *select *poll *epoll_wait thrd_yield";

// Drops what Fortran's and the large-count bindings append.
std::string_view without_binding_suffix(std::string_view name) {
    while (name.ends_with('_')) name.remove_suffix(1);
    for (const std::string_view suffix :
         {"_large", "_f08ts", "_f08", "_f90", "_fts", "_cptr", "_cdesc", "_f", "_c"})
        if (name.ends_with(suffix)) name.remove_suffix(suffix.size());
    return name;
}

}  // namespace

std::optional<std::string> call_of_symbol(std::string_view symbol) {
    symbol = symbol.substr(0, symbol.find_first_of("@."));
    if (has_word("PMIx_* PMI_* PMI2_*", symbol)) return std::string(symbol);
    // Open MPI's entry points jump to these, and so leave no frame of their own.
    if (symbol == "ompi_mpi_finalize") return "MPI_Finalize";
    if (symbol == "ompi_mpi_init") return "MPI_Init";

    const std::string lower = lower_case(symbol);
    const bool open_mpi_fortran = lower.starts_with("ompi_") && lower.ends_with("_f");
    if (!open_mpi_fortran && !has_word("mpi_* pmpi_*", lower)) return std::nullopt;
    std::string call(without_binding_suffix(std::string_view(lower).substr(lower.find('_') + 1)));
    if (call.empty() || call[0] < 'a' || call[0] > 'z') return std::nullopt;
    call[0] = static_cast<char>(call[0] - 'a' + 'A');
    return "MPI_" + call;
}

CallKind kind_of(std::string_view call) {
    if (has_word(polling_calls, call)) return CallKind::polling;
    return has_word(local_calls, call) ? CallKind::local : CallKind::communicating;
}

bool initializes(std::string_view call) {
    return has_word(init_calls, call);
}

bool finalizes(std::string_view call) {
    return has_word(finalize_calls, call);
}

bool is_collective(std::string_view call) {
    return has_word(collective_calls, call) && !call.starts_with("MPI_Win_flush") &&
           !contains(call, "lock_all");
}

bool reaches_other_launches(std::string_view call) {
    return has_word(dynamic_calls, call);
}

const std::vector<std::string_view>& common_calls() {
    static const auto calls = words(calls_by_frequency);
    return calls;
}

size_t rarity(std::string_view call) {
    const auto& known = common_calls();
    const auto place = static_cast<size_t>(std::find(known.begin(), known.end(), call) - known.begin());
    return initializes(call) || finalizes(call) ? place + 1 : place;
}

bool is_resting(std::string_view function) {
    return has_word(resting_functions, function);
}

}  // namespace pmix_watch
