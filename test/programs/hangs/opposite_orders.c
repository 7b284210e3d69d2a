// One rank enters the barriers of two communicators in the other order. From outside, all look alike.
#include <mpi.h>

#include "support.h"

int main(int argc, char** argv) {
    const struct Arguments arguments = parse_arguments(argc, argv);
    start();
    MPI_Comm communicators[2];
    MPI_Comm_dup(MPI_COMM_WORLD, &communicators[0]);
    MPI_Comm_set_name(communicators[0], "ocean");
    MPI_Comm_split(MPI_COMM_WORLD, 0, -world_rank(), &communicators[1]);
    MPI_Comm_set_name(communicators[1], "atmosphere");
    for (int turn = 0; turn < 2; ++turn) {
        MPI_Barrier(communicators[arguments.is_chosen ? 1 - turn : turn]);
    }
    return finish();
}
