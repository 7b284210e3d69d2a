// Every rank sends a large message to the next one before it receives.
#include <mpi.h>

#include "support.h"

enum { LENGTH = 1 << 20, TAG = 7 };
static char message[LENGTH];

int main(void) {
    start();
    const int rank = world_rank(), size = world_size();
    MPI_Send(message, LENGTH, MPI_CHAR, (rank + 1) % size, TAG, MPI_COMM_WORLD);
    MPI_Recv(message, LENGTH, MPI_CHAR, (rank + size - 1) % size, TAG, MPI_COMM_WORLD, MPI_STATUS_IGNORE);
    return finish();
}
