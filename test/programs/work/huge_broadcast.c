// One broadcast of NUMBER MiB.
#include <mpi.h>
#include <stdlib.h>

#include "support.h"

int main(int argc, char** argv) {
    const struct Arguments arguments = parse_arguments(argc, argv);
    const int size = (int)(arguments.number * 1024 * 1024);
    char* data = calloc((size_t)size, 1);
    require(data != NULL, "calloc");
    start();
    MPI_Bcast(data, size, MPI_BYTE, arguments.chosen_rank, MPI_COMM_WORLD);
    free(data);
    return finish();
}
