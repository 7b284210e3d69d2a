// Rank 0 works alone for NUMBER seconds, a dozen times. Then the chosen rank hangs.
#include <mpi.h>

#include "support.h"

int main(int argc, char** argv) {
    const struct Arguments arguments = parse_arguments(argc, argv);
    start();
    for (int round = 0; round < 12; ++round) {
        if (world_rank() == 0) compute_for(arguments.number);
        MPI_Barrier(MPI_COMM_WORLD);
    }
    if (arguments.is_chosen) wait_for_licence();
    return finish();
}
