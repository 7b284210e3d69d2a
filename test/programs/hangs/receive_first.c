// Every rank receives from its neighbour before it sends.
#include <mpi.h>

#include "support.h"

int main(void) {
    start();
    const int neighbour = (world_rank() + 1) % world_size();
    int value = 0;
    MPI_Recv(&value, 1, MPI_INT, neighbour, 0, MPI_COMM_WORLD, MPI_STATUS_IGNORE);
    return finish();
}
