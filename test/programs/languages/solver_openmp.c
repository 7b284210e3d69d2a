// solver_openmp RANK 0 absent|mismatch: the last thread of a team communicates, or fails to.
#include <mpi.h>
#include <omp.h>
#include <string.h>

#include "support.h"

__attribute__((noinline)) static int step(const char* fault) {
    if (strcmp(fault, "absent") == 0) {
        wait_for_licence();
    } else if (strcmp(fault, "mismatch") == 0) {
        MPI_Barrier(MPI_COMM_WORLD);
    }
    int sum = 1;
    MPI_Allreduce(MPI_IN_PLACE, &sum, 1, MPI_INT, MPI_SUM, MPI_COMM_WORLD);
    return sum;
}

int main(int argc, char** argv) {
    const struct Arguments arguments = parse_arguments(argc, argv);
    start_with_threads();
#pragma omp parallel num_threads(2) default(none) shared(arguments)
    if (omp_get_thread_num() == 1) {
        require(step(arguments.is_chosen ? arguments.text : "") > 0, "step");
    }
    return finish();
}
