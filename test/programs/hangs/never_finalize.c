// One rank sleeps instead of calling MPI_Finalize.
#include <mpi.h>

#include "support.h"

int main(int argc, char** argv) {
    const struct Arguments arguments = parse_arguments(argc, argv);
    start();
    if (arguments.is_chosen) {
        wait_for_licence();
    }
    MPI_Finalize();
    return 0;
}
