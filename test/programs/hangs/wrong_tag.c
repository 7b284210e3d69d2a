// Rank 0 sends with tag 1, and one rank receives with tag 2. With the text "finalize" no collective follows.
#include <mpi.h>
#include <string.h>

#include "support.h"

int main(int argc, char** argv) {
    const struct Arguments arguments = parse_arguments(argc, argv);
    start();
    int value = 0;
    if (world_rank() == 0) {
        MPI_Send(&value, 1, MPI_INT, arguments.chosen_rank, 1, MPI_COMM_WORLD);
    } else if (arguments.is_chosen) {
        MPI_Recv(&value, 1, MPI_INT, 0, 2, MPI_COMM_WORLD, MPI_STATUS_IGNORE);
    }
    return strcmp(arguments.text, "finalize") == 0 ? MPI_Finalize() : finish();
}
