// Rank 0 waits for rank 1 in one communicator, and rank 1 for rank 2 in another, which is asleep.
// The other ranks are asleep too, and nobody waits for them.
#include <mpi.h>

#include "support.h"

static MPI_Comm pair_from(int first) {
    const int rank = world_rank();
    MPI_Comm pair = MPI_COMM_NULL;
    MPI_Comm_split(MPI_COMM_WORLD, rank == first || rank == first + 1 ? 0 : MPI_UNDEFINED, rank, &pair);
    return pair;
}

int main(void) {
    start();
    MPI_Comm front = pair_from(0), back = pair_from(1);
    if (world_rank() >= 2) wait_for_licence();
    if (back != MPI_COMM_NULL) MPI_Barrier(back);
    if (front != MPI_COMM_NULL) MPI_Barrier(front);
    return finish();
}
