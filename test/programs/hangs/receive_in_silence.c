// Every rank receives before any has sent, so the ranks have no TCP connection, as on InfiniBand.
#include <mpi.h>
#include <stdio.h>

#include "support.h"

int main(void) {
    MPI_Init(NULL, NULL);
    puts("started");
    fflush(stdout);
    int value = 0;
    MPI_Recv(&value, 1, MPI_INT, MPI_ANY_SOURCE, 0, MPI_COMM_WORLD, MPI_STATUS_IGNORE);
    return finish();
}
