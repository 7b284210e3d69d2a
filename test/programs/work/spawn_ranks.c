// Spawns two ranks and waits for them. The first computes for NUMBER seconds, or with 0 hangs.
#include <mpi.h>

#include "support.h"

int main(int argc, char** argv) {
    const struct Arguments arguments = parse_arguments(argc, argv);
    start();
    MPI_Comm other = MPI_COMM_NULL;
    MPI_Comm_get_parent(&other);
    if (other == MPI_COMM_NULL) {
        MPI_Comm_spawn(argv[0], argv + 1, 2, MPI_INFO_NULL, 0, MPI_COMM_WORLD, &other, MPI_ERRCODES_IGNORE);
    } else if (world_rank() == 0 && arguments.number > 0) {
        compute_for(arguments.number);
    } else if (world_rank() == 0) {
        wait_for_licence();
    }
    MPI_Barrier(other);
    MPI_Comm_disconnect(&other);
    return finish();
}
