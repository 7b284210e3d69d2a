// The ranks exchange ever more scattered bytes, until one call has taken NUMBER seconds.
#include <mpi.h>
#include <stdlib.h>

#include "support.h"

static double exchange(int pieces) {
    const int lengths[] = {1, 1}, places[] = {1, 0};
    MPI_Datatype swapped = MPI_DATATYPE_NULL, all = MPI_DATATYPE_NULL;
    MPI_Type_indexed(2, lengths, places, MPI_CHAR, &swapped);
    MPI_Type_contiguous(pieces, swapped, &all);
    MPI_Type_commit(&all);
    const size_t half = 2 * (size_t)pieces * (size_t)world_size();
    char* buffer = calloc(2, half);
    require(buffer != NULL, "calloc");
    double seconds = now();
    MPI_Alltoall(buffer, 1, all, buffer + half, 1, all, MPI_COMM_WORLD);
    seconds = now() - seconds;
    MPI_Bcast(&seconds, 1, MPI_DOUBLE, 0, MPI_COMM_WORLD);
    free(buffer);
    return seconds;
}

int main(int argc, char** argv) {
    const struct Arguments arguments = parse_arguments(argc, argv);
    start();
    for (int pieces = 1 << 21; exchange(pieces) < arguments.number;) {
        pieces *= 2;
    }
    return finish();
}
