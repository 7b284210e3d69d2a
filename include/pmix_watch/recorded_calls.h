// The one table of the MPI calls that the flight recorder wraps. The recorder generates its wrappers from it,
// and the monitor reads a recording with it.
#pragma once

#include <cstdint>
#include <iterator>
#include <string_view>

namespace pmix_watch::recording {

enum class Kind : uint8_t {
    transfer,       // sends, receives or probes
    prepare,        // makes a persistent request
    synchronizing,  // a collective that no member leaves before all have entered
    collective,     // any other
    duplicate,      // a collective that makes a communicator with the same members
    create_group,   // makes a communicator, and involves only its members
    release,        // frees a communicator, or closes a file
    start,
    wait,
    test,
    peek,        // a probe that does not wait
    unmodelled,  // starts a transfer that the recording has no place for
    other,       // may block, for reasons that the recording does not hold
    finalize,
    free_request,
    set_name,
};

// Every argument of these calls takes one integer register or stack slot, in any MPI. `arguments` has a
// letter for each:
//   c  communicator       f  file         C, F  a pointer to one that ends
//   n  new communicator   o  new file     x     a name
//   d  destination        t  its tag      s     source       u  its tag      r  root
//   q  new request        Q  requests     k     how many
//   b  flag, a result     i  index, a result                 j  how many indices, a result
//   #  a count, so the call has a large-count twin, MPI_Name_c
//   .  anything else
struct CallType {
    std::string_view name;  // without MPI_
    Kind kind;
    std::string_view arguments;

    constexpr size_t place_of(char letter) const {
        size_t place = 0;
        while (place < arguments.size() && arguments[place] != letter) ++place;
        return place;
    }
    constexpr bool has(char letter) const { return place_of(letter) < arguments.size(); }
    constexpr bool is_collective() const {
        return kind == Kind::synchronizing || kind == Kind::collective || kind == Kind::duplicate ||
               (kind == Kind::release && has('F'));
    }
};

// A recording holds indices into this table, so a change to it needs a new `format` in recording.h.
inline constexpr CallType call_types[] = {
    {"Finalize", Kind::finalize, ""},

    {"Send", Kind::transfer, ".#.dtc"},
    {"Ssend", Kind::transfer, ".#.dtc"},
    {"Bsend", Kind::transfer, ".#.dtc"},
    {"Rsend", Kind::transfer, ".#.dtc"},
    {"Recv", Kind::transfer, ".#.suc."},
    {"Sendrecv", Kind::transfer, ".#.dt.#.suc."},
    {"Sendrecv_replace", Kind::transfer, ".#.dtsuc."},
    {"Probe", Kind::transfer, "suc."},
    {"Mprobe", Kind::transfer, "suc.."},
    {"Isend", Kind::transfer, ".#.dtcq"},
    {"Issend", Kind::transfer, ".#.dtcq"},
    {"Ibsend", Kind::transfer, ".#.dtcq"},
    {"Irsend", Kind::transfer, ".#.dtcq"},
    {"Irecv", Kind::transfer, ".#.sucq"},
    {"Send_init", Kind::prepare, ".#.dtcq"},
    {"Ssend_init", Kind::prepare, ".#.dtcq"},
    {"Bsend_init", Kind::prepare, ".#.dtcq"},
    {"Rsend_init", Kind::prepare, ".#.dtcq"},
    {"Recv_init", Kind::prepare, ".#.sucq"},
    {"Iprobe", Kind::peek, "sucb."},
    {"Improbe", Kind::peek, "sucb.."},
    {"Mrecv", Kind::other, ".#..."},
    {"Imrecv", Kind::unmodelled, ".#..."},
    {"Isendrecv", Kind::unmodelled, ".#....#....."},
    {"Isendrecv_replace", Kind::unmodelled, ".#......."},

    {"Start", Kind::start, "Q"},
    {"Startall", Kind::start, "kQ"},
    {"Wait", Kind::wait, "Q."},
    {"Waitall", Kind::wait, "kQ."},
    {"Waitany", Kind::wait, "kQi."},
    {"Waitsome", Kind::wait, "kQji."},
    {"Test", Kind::test, "Qb."},
    {"Testall", Kind::test, "kQb."},
    {"Testany", Kind::test, "kQib."},
    {"Testsome", Kind::test, "kQji."},
    {"Request_free", Kind::free_request, "Q"},

    {"Barrier", Kind::synchronizing, "c"},
    {"Allreduce", Kind::synchronizing, "..#..c"},
    {"Allgather", Kind::synchronizing, ".#..#.c"},
    {"Alltoall", Kind::synchronizing, ".#..#.c"},
    {"Reduce_scatter_block", Kind::synchronizing, "..#..c"},
    {"Bcast", Kind::collective, ".#.rc"},
    {"Reduce", Kind::collective, "..#..rc"},
    {"Gather", Kind::collective, ".#..#.rc"},
    {"Gatherv", Kind::collective, ".#..#..rc"},
    {"Scatter", Kind::collective, ".#..#.rc"},
    {"Scatterv", Kind::collective, ".#...#.rc"},
    {"Allgatherv", Kind::collective, ".#..#..c"},
    {"Alltoallv", Kind::collective, ".#...#..c"},
    {"Alltoallw", Kind::collective, ".#...#..c"},
    {"Reduce_scatter", Kind::collective, "..#..c"},
    {"Scan", Kind::collective, "..#..c"},
    {"Exscan", Kind::collective, "..#..c"},
    {"Neighbor_allgather", Kind::collective, ".#..#.c"},
    {"Neighbor_allgatherv", Kind::collective, ".#..#..c"},
    {"Neighbor_alltoall", Kind::collective, ".#..#.c"},
    {"Neighbor_alltoallv", Kind::collective, ".#...#..c"},
    {"Neighbor_alltoallw", Kind::collective, ".#...#..c"},

    {"Ibarrier", Kind::synchronizing, "cq"},
    {"Iallreduce", Kind::synchronizing, "..#..cq"},
    {"Iallgather", Kind::synchronizing, ".#..#.cq"},
    {"Ialltoall", Kind::synchronizing, ".#..#.cq"},
    {"Ireduce_scatter_block", Kind::synchronizing, "..#..cq"},
    {"Ibcast", Kind::collective, ".#.rcq"},
    {"Ireduce", Kind::collective, "..#..rcq"},
    {"Igather", Kind::collective, ".#..#.rcq"},
    {"Igatherv", Kind::collective, ".#..#..rcq"},
    {"Iscatter", Kind::collective, ".#..#.rcq"},
    {"Iscatterv", Kind::collective, ".#...#.rcq"},
    {"Iallgatherv", Kind::collective, ".#..#..cq"},
    {"Ialltoallv", Kind::collective, ".#...#..cq"},
    {"Ialltoallw", Kind::collective, ".#...#..cq"},
    {"Ireduce_scatter", Kind::collective, "..#..cq"},
    {"Iscan", Kind::collective, "..#..cq"},
    {"Iexscan", Kind::collective, "..#..cq"},
    {"Ineighbor_allgather", Kind::collective, ".#..#.cq"},
    {"Ineighbor_allgatherv", Kind::collective, ".#..#..cq"},
    {"Ineighbor_alltoall", Kind::collective, ".#..#.cq"},
    {"Ineighbor_alltoallv", Kind::collective, ".#...#..cq"},
    {"Ineighbor_alltoallw", Kind::collective, ".#...#..cq"},

    {"Comm_dup", Kind::duplicate, "cn"},
    {"Comm_dup_with_info", Kind::duplicate, "c.n"},
    {"Comm_idup", Kind::duplicate, "cnq"},
    {"Comm_idup_with_info", Kind::duplicate, "c.nq"},
    {"Comm_split", Kind::synchronizing, "c..n"},
    {"Comm_split_type", Kind::collective, "c...n"},
    {"Comm_create", Kind::collective, "c.n"},
    {"Cart_create", Kind::collective, "c....n"},
    {"Cart_sub", Kind::collective, "c.n"},
    {"Graph_create", Kind::collective, "c....n"},
    {"Dist_graph_create", Kind::collective, "c.......n"},
    {"Dist_graph_create_adjacent", Kind::collective, "c........n"},
    {"Comm_create_group", Kind::create_group, "c.tn"},
    {"Comm_free", Kind::release, "C"},
    {"Comm_disconnect", Kind::release, "C"},
    {"Comm_set_name", Kind::set_name, "cx"},
    {"Intercomm_create", Kind::other, "......"},
    {"Intercomm_merge", Kind::other, "..."},
    {"Comm_accept", Kind::other, "....."},
    {"Comm_connect", Kind::other, "....."},
    {"Comm_spawn", Kind::other, "........"},
    {"Comm_spawn_multiple", Kind::other, "........."},

    {"Win_create", Kind::collective, "..#.c."},
    {"Win_create_dynamic", Kind::collective, ".c."},
    {"Win_allocate", Kind::collective, ".#.c.."},
    {"Win_allocate_shared", Kind::collective, ".#.c.."},
    {"Win_fence", Kind::other, ".."},
    {"Win_complete", Kind::other, "."},
    {"Win_wait", Kind::other, "."},
    {"Win_unlock", Kind::other, ".."},
    {"Win_unlock_all", Kind::other, "."},
    {"Win_flush", Kind::other, ".."},
    {"Win_flush_all", Kind::other, "."},
    {"Win_free", Kind::other, "."},

    {"File_open", Kind::duplicate, "cx..o"},
    {"File_close", Kind::release, "F"},
    {"File_set_view", Kind::collective, "f....."},
    {"File_set_size", Kind::collective, "f."},
    {"File_preallocate", Kind::collective, "f."},
    {"File_sync", Kind::collective, "f"},
    {"File_read_all", Kind::collective, "f.#.."},
    {"File_write_all", Kind::collective, "f.#.."},
    {"File_read_at_all", Kind::collective, "f..#.."},
    {"File_write_at_all", Kind::collective, "f..#.."},
    {"File_read_ordered", Kind::collective, "f.#.."},
    {"File_write_ordered", Kind::collective, "f.#.."},
    {"File_iread_all", Kind::collective, "f.#.q"},
    {"File_iwrite_all", Kind::collective, "f.#.q"},
    {"File_iread_at_all", Kind::collective, "f..#.q"},
    {"File_iwrite_at_all", Kind::collective, "f..#.q"},
    {"File_read", Kind::other, "..#.."},
    {"File_write", Kind::other, "..#.."},
    {"File_read_at", Kind::other, "...#.."},
    {"File_write_at", Kind::other, "...#.."},
    {"File_read_shared", Kind::other, "..#.."},
    {"File_write_shared", Kind::other, "..#.."},
};

using CallIndex = uint8_t;
inline constexpr size_t call_type_count = std::size(call_types);
static_assert(call_type_count <= UINT8_MAX);

// call_type_count if the table lacks it.
constexpr CallIndex call_named(std::string_view name) {
    CallIndex index = 0;
    while (index < call_type_count && call_types[index].name != name) ++index;
    return index;
}

}  // namespace pmix_watch::recording
