// One rank calls a barrier where the rest call an allreduce.
#include <mpi.h>

#include "support.h"

int main(int argc, char** argv) {
    const struct Arguments arguments = parse_arguments(argc, argv);
    start();
    if (arguments.is_chosen) {
        MPI_Barrier(MPI_COMM_WORLD);
    }
    int sum = 1;
    MPI_Allreduce(MPI_IN_PLACE, &sum, 1, MPI_INT, MPI_SUM, MPI_COMM_WORLD);
    return finish();
}
