// That many barriers, for each of which one rank is late.
#include <mpi.h>

#include "support.h"

int main(int argc, char** argv) {
    const struct Arguments arguments = parse_arguments(argc, argv);
    start();
    for (int round = 0; round < (int)arguments.number; ++round) {
        if (arguments.is_chosen) sleep_for(0.1);
        MPI_Barrier(MPI_COMM_WORLD);
    }
    return finish();
}
