// One rank calls MPI_Abort with the code NUMBER while the rest wait for it.
#include <mpi.h>
#include <unistd.h>

#include "support.h"

int main(int argc, char** argv) {
    const struct Arguments arguments = parse_arguments(argc, argv);
    start();
    if (arguments.is_chosen) {
        sleep_for(SETTLING_SECONDS);
        MPI_Abort(MPI_COMM_WORLD, (int)arguments.number);
        pause();  // MPICH 5 returns from it
    }
    return finish();
}
