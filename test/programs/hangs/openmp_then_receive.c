// Every rank receives first, after a parallel region that leaves a team of threads behind.
#include <mpi.h>

#include "support.h"

int main(void) {
    start();
    int threads = 0;
#pragma omp parallel num_threads(2) default(none) reduction(+ : threads)
    threads += 1;
    require(threads == 2, "threads");
    MPI_Recv(&threads, 1, MPI_INT, MPI_ANY_SOURCE, 0, MPI_COMM_WORLD, MPI_STATUS_IGNORE);
    return finish();
}
