// One rank sends another one message of NUMBER MiB, and prints how long that took.
#include <mpi.h>
#include <stdio.h>
#include <stdlib.h>

#include "support.h"

int main(int argc, char** argv) {
    const struct Arguments arguments = parse_arguments(argc, argv);
    const int size = (int)(arguments.number * 1024 * 1024);
    char* data = calloc((size_t)size, 1);
    require(data != NULL, "calloc");
    start();
    const double began = now();
    if (arguments.is_chosen) {
        MPI_Ssend(data, size, MPI_BYTE, 1 - arguments.chosen_rank, 0, MPI_COMM_WORLD);
        printf("sent in %.1f s\n", now() - began);
    } else {
        MPI_Recv(data, size, MPI_BYTE, arguments.chosen_rank, 0, MPI_COMM_WORLD, MPI_STATUS_IGNORE);
    }
    free(data);
    return finish();
}
