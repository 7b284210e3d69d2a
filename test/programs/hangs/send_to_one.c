// Every other rank sends to one, which only receives. So all connections are made towards it.
#include <mpi.h>
#include <stddef.h>

#include "support.h"

int main(int argc, char** argv) {
    const struct Arguments arguments = parse_arguments(argc, argv);
    MPI_Init(NULL, NULL);
    int value = 0;
    if (arguments.is_chosen) {
        for (int senders = world_size() - 1; senders > 0; --senders) {
            MPI_Recv(&value, 1, MPI_INT, MPI_ANY_SOURCE, 0, MPI_COMM_WORLD, MPI_STATUS_IGNORE);
        }
    } else {
        MPI_Ssend(&value, 1, MPI_INT, arguments.chosen_rank, 0, MPI_COMM_WORLD);
    }
    return finish();
}
