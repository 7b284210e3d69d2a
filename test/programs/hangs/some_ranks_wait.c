// The ranks below RANK wait in one call for NUMBER seconds, while the rest iterate.
#include <mpi.h>

#include "support.h"

int main(int argc, char** argv) {
    const struct Arguments arguments = parse_arguments(argc, argv);
    start();
    const int iterates = world_rank() >= arguments.chosen_rank;
    MPI_Comm team = MPI_COMM_NULL;
    MPI_Comm_split(MPI_COMM_WORLD, iterates, 0, &team);
    const double end = now() + arguments.number;
    for (int go_on = iterates; go_on;) {
        go_on = now() < end;
        MPI_Allreduce(MPI_IN_PLACE, &go_on, 1, MPI_INT, MPI_LAND, team);
    }
    MPI_Comm_free(&team);
    return finish();
}
