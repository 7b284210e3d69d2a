// Computes for TEXT seconds between allreduces, for NUMBER seconds.
#include <mpi.h>
#include <stdlib.h>

#include "support.h"

int main(int argc, char** argv) {
    const struct Arguments arguments = parse_arguments(argc, argv);
    start();
    const double end = now() + arguments.number;
    for (int go_on = 1; go_on;) {
        compute_for(strtod(arguments.text, NULL));
        go_on = now() < end;
        MPI_Allreduce(MPI_IN_PLACE, &go_on, 1, MPI_INT, MPI_LAND, MPI_COMM_WORLD);
    }
    return finish();
}
