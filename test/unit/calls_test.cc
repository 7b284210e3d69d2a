// What a call is named, and what it is to the rule.
#include "calls.h"

#include "catch.h"
#include "pmix_watch/recorded_calls.h"

using namespace pmix_watch;

TEST_CASE("a call has its C name, whatever language made it") {
    for (const char* symbol : {"MPI_Allreduce", "PMPI_Allreduce", "MPI_ALLREDUCE", "pmpi_allreduce__",
                               "mpi_allreduce_f08_", "mpi_allreduce_f08ts_large_", "ompi_allreduce_f",
                               "MPI_Allreduce_c", "MPI_Allreduce@plt", "PMPI_Allreduce.cold"})
        CHECK(call_of_symbol(symbol).value_or(symbol + std::string("?")) == "MPI_Allreduce");
    CHECK(call_of_symbol("PMIx_Fence") == "PMIx_Fence");
    CHECK(call_of_symbol("ompi_mpi_finalize") == "MPI_Finalize");
    for (const char* symbol : {"", "main", "mpi_", "MPIR_Allreduce", "ompi_request_wait"})
        CHECK_FALSE(call_of_symbol(symbol));
}

TEST_CASE("an extension has its own name, and the meaning that the standard gives it") {
    CHECK(call_of_symbol("pmpix_comm_shrink_") == "MPIX_Comm_shrink");
    CHECK(is_collective("MPIX_Allreduce_init"));
}

TEST_CASE("OpenSHMEM's calls have their own names") {
    for (const char* symbol : {"shmem_barrier_all", "pshmem_barrier_all", "shmem_barrier_all_",
                               "SHMEM_BARRIER_ALL", "shmem_barrier_all_f", "shmem_barrier_all@plt"})
        CHECK(call_of_symbol(symbol).value_or(symbol + std::string("?")) == "shmem_barrier_all");
    CHECK(call_of_symbol("shmem_real8_sum_to_all_") == "shmem_real8_sum_to_all");
    CHECK(call_of_symbol("start_pes") == "shmem_init");
    CHECK(initializes("shmem_init_thread"));
    CHECK(finalizes("shmem_finalize"));
    for (const char* symbol : {"shmem", "shmem_", "shmem_open_segment", "shmem_lock_init", "shmget", "p"})
        CHECK_FALSE(call_of_symbol(symbol));
}

TEST_CASE("only a call that communicates counts as progress") {
    for (const char* call :
         {"MPI_Recv", "MPI_Isend", "MPI_Waitall", "MPI_Pready", "PMIx_Fence", "shmem_long_p"})
        CHECK(kind_of(call) == CallKind::communicating);
    for (const char* call : {"MPI_Test", "MPI_Testsome", "MPI_Iprobe", "MPI_Request_get_status"})
        CHECK(kind_of(call) == CallKind::polling);
    for (const char* call : {"MPI_Wtime", "MPI_Comm_rank", "MPI_Test_cancelled", "MPI_Comm_f2c"})
        CHECK(kind_of(call) == CallKind::local);
}

TEST_CASE("a call in no table counts as communicating, and as nothing more") {
    for (const char* call : {"MPI", "MPI_Of_a_later_standard", "MPI_File_later_all", "MPI_Comm_create_later",
                             "MPIX_Later", "shmem_later", "PMIx_Later"}) {
        CHECK_FALSE(class_of(call));
        CHECK(kind_of(call) == CallKind::communicating);
        CHECK_FALSE(is_collective(call));
    }
}

TEST_CASE("the tables agree with the flight recorder's") {
    for (const recording::CallType& type : recording::call_types) {
        const std::string call = "MPI_" + std::string(type.name);
        INFO(call);
        CHECK(class_of(call));
        CHECK((kind_of(call) == CallKind::polling) ==
              (type.kind == recording::Kind::test || type.kind == recording::Kind::peek));
        if (type.is_collective()) CHECK(is_collective(call) != type.has('q'));
        if (type.has('d') || type.has('s') || type.has('Q')) CHECK_FALSE(is_collective(call));
    }
}

TEST_CASE("one-sided calls are those that access a window or synchronize it") {
    for (const char* call : {"MPI_Win_lock", "MPI_Win_unlock_all", "MPI_Win_flush_local"})
        CHECK((is_one_sided(call) && takes_window_lock(call)));
    for (const char* call : {"MPI_Get", "MPI_Win_fence", "MPI_Win_wait", "MPI_Win_sync"})
        CHECK((is_one_sided(call) && !takes_window_lock(call)));
    for (const char* call : {"MPI_Get_count", "MPI_Win_create", "MPI_Send"}) CHECK_FALSE(is_one_sided(call));
}

TEST_CASE("calls are sorted by whom they wait for") {
    for (const char* call :
         {"MPI_Barrier", "MPI_Alltoallv", "MPI_File_write_at_all", "MPI_File_set_size", "PMIx_Fence"})
        CHECK(is_collective(call));
    for (const char* call :
         {"MPI_Recv", "MPI_Waitall", "MPI_Win_lock_all", "MPI_Win_flush_all", "MPI_File_iread_all"})
        CHECK_FALSE(is_collective(call));
    CHECK(reaches_other_launches("MPI_Comm_accept"));
    CHECK_FALSE(reaches_other_launches("MPI_Comm_split"));
    CHECK(rarity("MPI_Allreduce") < rarity("MPI_Exscan"));
    CHECK(rarity("MPI_Exscan") < rarity("MPI_Finalize"));
}
