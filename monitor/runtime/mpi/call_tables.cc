// Every call of MPI and OpenSHMEM, and those of PMI and PMIx that matter, by what it does.
// test/cluster/test_call_tables.py holds the tables to the libraries' own headers.
#include <algorithm>
#include <map>
#include <span>
#include <string>

#include "base/text.h"
#include "runtime/mpi/calls.h"
#include "runtime/table.h"

namespace pmix_watch {
namespace {

// Only a family that is local as a whole gets a wildcard, so that a call of a later standard is in no table.
// It then counts as communicating, since mistaken progress harms no job.

// Without MPI_ or MPIX_, since an extension keeps its meaning when the standard adopts it.
constexpr CallRow mpi_calls[] = {
    {Call::Kind::polling,
     "Test Testall Testany Testsome Iprobe Improbe Parrived Win_test Request_get_status "
     "Request_get_status_all Request_get_status_any Request_get_status_some Request_is_complete "
     "Stream_progress Comm_is_revoked"},

    // Messages
    {Call::Kind::individual,
     "Wait Waitall Waitany Waitsome Send Ssend Bsend Rsend Recv Mrecv Probe Mprobe Sendrecv Sendrecv_replace "
     "Isend Issend Ibsend Irsend Irecv Imrecv Isendrecv Isendrecv_replace Start Startall Cancel "
     "Psend_init Precv_init Pready Pready_list Pready_range "
     "Buffer_detach Buffer_flush Buffer_iflush Comm_detach_buffer Comm_flush_buffer Comm_iflush_buffer "
     "Session_detach_buffer Session_flush_buffer Session_iflush_buffer"},

    {Call::Kind::collective,
     "Allreduce Barrier Bcast Reduce Reduce_scatter Reduce_scatter_block Scan Exscan Gather Gatherv Scatter "
     "Scatterv Allgather Allgatherv Alltoall Alltoallv Alltoallw Neighbor_allgather Neighbor_allgatherv "
     "Neighbor_alltoall Neighbor_alltoallv Neighbor_alltoallw"},
    // Making a persistent collective may block, unlike starting a nonblocking one.
    {Call::Kind::collective,
     "Allreduce_init Barrier_init Bcast_init Reduce_init Reduce_scatter_init Reduce_scatter_block_init "
     "Scan_init Exscan_init Gather_init Gatherv_init Scatter_init Scatterv_init Allgather_init "
     "Allgatherv_init Alltoall_init Alltoallv_init Alltoallw_init Neighbor_allgather_init "
     "Neighbor_allgatherv_init Neighbor_alltoall_init Neighbor_alltoallv_init Neighbor_alltoallw_init"},
    {Call::Kind::individual,
     "Iallreduce Ibarrier Ibcast Ireduce Ireduce_scatter Ireduce_scatter_block Iscan Iexscan Igather "
     "Igatherv Iscatter Iscatterv Iallgather Iallgatherv Ialltoall Ialltoallv Ialltoallw Ineighbor_allgather "
     "Ineighbor_allgatherv Ineighbor_alltoall Ineighbor_alltoallv Ineighbor_alltoallw"},

    // Communicators
    {Call::Kind::collective,
     "Comm_dup Comm_dup_with_info Comm_split Comm_split_type Comm_create Comm_create_group "
     "Comm_create_from_group Comm_set_info Comm_free Comm_disconnect Cart_create Cart_sub Graph_create "
     "Dist_graph_create Dist_graph_create_adjacent Intercomm_create Intercomm_create_from_groups "
     "Intercomm_merge Comm_agree Comm_shrink"},
    {Call::Kind::individual, "Comm_idup Comm_idup_with_info Comm_iagree Comm_ishrink Comm_revoke"},

    // Windows
    {Call::Kind::collective,
     "Win_fence Win_create Win_create_dynamic Win_allocate Win_allocate_shared Win_set_info Win_free"},
    {Call::Kind::individual,
     "Put Get Accumulate Get_accumulate Fetch_and_op Compare_and_swap Rput Rget Raccumulate Rget_accumulate "
     "Win_lock Win_lock_all Win_unlock Win_unlock_all Win_flush Win_flush_all Win_flush_local "
     "Win_flush_local_all Win_post Win_start Win_complete Win_wait"},

    // Files
    {Call::Kind::collective,
     "File_open File_close File_set_view File_set_size File_preallocate File_set_info File_set_atomicity "
     "File_sync File_seek_shared File_read_all File_read_at_all File_read_ordered File_write_all "
     "File_write_at_all File_write_ordered File_read_all_begin File_read_at_all_begin "
     "File_read_ordered_begin File_write_all_begin File_write_at_all_begin File_write_ordered_begin "
     "File_read_all_end File_read_at_all_end File_read_ordered_end File_write_all_end File_write_at_all_end "
     "File_write_ordered_end"},
    {Call::Kind::individual,
     "File_read File_read_at File_read_shared File_write File_write_at File_write_shared File_iread "
     "File_iread_at File_iread_shared File_iread_all File_iread_at_all File_iwrite File_iwrite_at "
     "File_iwrite_shared File_iwrite_all File_iwrite_at_all File_get_position_shared File_delete"},

    // The launch, and other launches
    {Call::Kind::initializing, "Init Init_thread Session_init"},
    {Call::Kind::finalizing, "Finalize Session_finalize"},
    {Call::Kind::dynamic, "Comm_accept Comm_connect Comm_join Comm_spawn Comm_spawn_multiple Lookup_name"},
    {Call::Kind::individual, "Abort Open_port Close_port Publish_name Unpublish_name"},

    // MPICH's streams, and its communicators of threads
    {Call::Kind::collective,
     "Stream_comm_create Stream_comm_create_multiplex Threadcomm_init Threadcomm_free"},
    {Call::Kind::individual,
     "Stream_send Stream_recv Stream_isend Stream_irecv Send_enqueue Recv_enqueue Isend_enqueue "
     "Irecv_enqueue Wait_enqueue Waitall_enqueue Allreduce_enqueue Threadcomm_start Threadcomm_finish"},

    {Call::Kind::local,
     "Wtime Wtick Comm_rank Comm_size Initialized Finalized Is_thread_main Query_thread Pcontrol "
     "Type_* Group_* Info_* Op_* Attr_* Keyval_* Status_* T_* Errhandler_* Error_* Add_error_* "
     "Remove_error_* Aint_* Abi_* Grequest_* Async_* Sizeof* *_f2c *_c2f *_fromint *_toint *_attr *_keyval "
     "*_errhandler *_errhandler_x *_set_name *_get_name *_get_info *_fn *_support "
     "Pack Pack_size Pack_external Pack_external_size Unpack Unpack_external Reduce_local Alloc_mem Free_mem "
     "Address Get_address Get_count Get_elements Get_elements_x Get_processor_name Get_version "
     "Get_library_version Get_hw_resource_info F_sync_reg "
     "Send_init Ssend_init Bsend_init Rsend_init Recv_init Request_free Test_cancelled Buffer_attach "
     "Comm_attach_buffer Session_attach_buffer Comm_group Comm_compare Comm_test_inter Comm_remote_group "
     "Comm_remote_size Comm_get_parent Comm_get_failed Comm_ack_failed Comm_failure_ack "
     "Comm_failure_get_acked Topo_test Dims_create Cart_rank Cart_coords Cart_shift Cart_get Cart_map "
     "Cartdim_get Graph_get Graph_map Graph_neighbors Graph_neighbors_count Graphdims_get "
     "Dist_graph_neighbors Dist_graph_neighbors_count Win_sync Win_attach Win_detach Win_shared_query "
     "Win_get_group File_seek File_get_amode File_get_atomicity File_get_byte_offset File_get_group "
     "File_get_position File_get_size File_get_type_extent File_get_view Register_datarep "
     "Session_get_num_psets Session_get_nth_pset Session_get_pset_info Session_set_info Stream_create "
     "Stream_free Comm_get_stream Comm_test_threadcomm Start_progress_thread Stop_progress_thread"},
};

// By operation: see shmem_operation.
constexpr CallRow shmem_calls[] = {
    {Call::Kind::polling,
     "test test_all test_any test_some test_all_vector test_any_vector test_some_vector test_lock "
     "signal_fetch"},
    {Call::Kind::individual,
     "p g put get iput iget put_nbi get_nbi put_signal put_signal_nbi fence quiet set_lock clear_lock "
     "wait wait_until wait_until_all wait_until_any wait_until_some wait_until_all_vector "
     "wait_until_any_vector wait_until_some_vector signal_wait_until "
     "atomic_set atomic_inc atomic_add atomic_and atomic_or atomic_xor atomic_swap atomic_compare_swap "
     "atomic_fetch atomic_fetch_inc atomic_fetch_add atomic_fetch_and atomic_fetch_or atomic_fetch_xor "
     "atomic_swap_nbi atomic_compare_swap_nbi atomic_fetch_nbi atomic_fetch_inc_nbi atomic_fetch_add_nbi "
     "atomic_fetch_and_nbi atomic_fetch_or_nbi atomic_fetch_xor_nbi set inc add swap cswap fetch finc fadd "
     "alltoall_global_nb global_exit "
     // A context may connect to its peers when it is made, and completes its transfers when it is destroyed.
     "create team_create_ctx destroy"},
    {Call::Kind::collective,
     "barrier barrier_all sync sync_all sync_deprecated team_sync broadcast collect fcollect alltoall "
     "alltoalls and_reduce or_reduce xor_reduce min_reduce max_reduce sum_reduce prod_reduce and_to_all "
     "or_to_all xor_to_all min_to_all max_to_all sum_to_all prod_to_all team_split_strided team_split_d "
     "team_destroy malloc malloc_with_hint malloc_with_hints calloc realloc align free"},
    {Call::Kind::initializing, "init init_thread"},
    {Call::Kind::finalizing, "finalize"},
    {Call::Kind::local,
     "my_pe n_pes ptr pe_accessible addr_accessible query_thread pcontrol info_get_name info_get_version "
     "get_team team_my_pe team_n_pes team_get_config team_translate_pe set_cache_inv set_cache_line_inv "
     "clear_cache_inv clear_cache_line_inv udcflush udcflush_line"},
};

constexpr CallRow pmi_calls[] = {
    {Call::Kind::polling, "PMIx_Progress"},
    {Call::Kind::collective, "PMIx_Fence PMIx_Group_construct PMI_Barrier PMI2_KVS_Fence"},
    {Call::Kind::dynamic, "PMIx_Connect PMIx_Spawn PMIx_Lookup"},
    {Call::Kind::initializing, "PMIx_Init PMI_Init PMI2_Init"},
    {Call::Kind::finalizing, "PMIx_Finalize PMI_Finalize PMI2_Finalize"},
    {Call::Kind::local,
     "PMIx_Error_string PMIx_Initialized PMIx_Get_version PMIx_Info_* PMIx_Value_* PMIx_Load_* PMIx_Data_*"},
};

// C's and Fortran's, without their widths.
constexpr std::string_view shmem_types =
    "char schar uchar short ushort int uint long ulong longlong ulonglong size ptrdiff float double "
    "longdouble complexf complexd character integer logical real complex comp";

// Drops the context, the type and the width: ctx_long_put, put64 and putmem are all put.
std::string shmem_operation(std::string_view name) {
    if (name.starts_with("ctx_")) name.remove_prefix(4);
    std::string operation(name);
    std::erase_if(operation, [](char letter) { return letter >= '0' && letter <= '9'; });
    if (const size_t at = operation.find("mem"); at != std::string::npos && at > 0) operation.erase(at, 3);
    const size_t end = operation.find('_');
    const bool is_typed = end != std::string::npos && has_word(shmem_types, operation.substr(0, end));
    return is_typed ? operation.substr(end + 1) : operation;
}

std::optional<Call::Kind> class_in(std::span<const CallRow> table, std::string_view name) {
    const auto row =
        std::ranges::find_if(table, [=](const CallRow& each) { return has_word(each.names, name); });
    return row != table.end() ? std::optional(row->kind) : std::nullopt;
}

std::optional<Call::Kind> search_tables(std::string_view call) {
    const std::string_view name = call.substr(call.find('_') + 1);
    if (has_word("MPI_* MPIX_*", call)) return class_in(mpi_calls, name);
    if (has_word("shmem_* shmemx_*", call)) return class_in(shmem_calls, shmem_operation(name));
    return class_in(pmi_calls, call);
}

}  // namespace

// A binding such as mpi4py imports hundreds of calls, and each look asks about them all.
std::optional<Call::Kind> class_of(std::string_view call) {
    constexpr size_t most_remembered = 2048;
    thread_local std::map<std::string, std::optional<Call::Kind>, std::less<>> remembered;
    if (const auto known = remembered.find(call); known != remembered.end()) return known->second;
    if (remembered.size() >= most_remembered) remembered.clear();
    return remembered[std::string(call)] = search_tables(call);
}

}  // namespace pmix_watch
