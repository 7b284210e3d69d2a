// The last two ranks each receive from the other first, while the rest iterate for ever.
#include <mpi.h>

#include "support.h"

int main(void) {
    start();
    const int rank = world_rank(), last = world_size() - 1;
    MPI_Comm half = MPI_COMM_NULL;
    MPI_Comm_split(MPI_COMM_WORLD, rank >= last - 1, rank, &half);
    if (rank >= last - 1) {
        int value = 0;
        MPI_Recv(&value, 1, MPI_INT, last - rank, 5, half, MPI_STATUS_IGNORE);
    }
    while (MPI_Barrier(half) == MPI_SUCCESS) sleep_for(0.02);
    return finish();
}
