// One rank is killed, and the rest go on without it, which takes an MPI that tolerates faults.
#include <mpi.h>
#include <signal.h>

#include "support.h"

int main(int argc, char** argv) {
    const struct Arguments arguments = parse_arguments(argc, argv);
    start();
    MPI_Comm_set_errhandler(MPI_COMM_WORLD, MPI_ERRORS_RETURN);
    sleep_for(SETTLING_SECONDS);
    require(!arguments.is_chosen || raise(SIGKILL) == 0, "raise");
    compute_for(2);
    return MPI_Finalize();
}
