// Of two ranks, the chosen one dials the other, which dials back NUMBER seconds later. Then the chosen one
// does what TEXT says: it will "sleep", "fail", or "receive" what is never sent.
#include <mpi.h>
#include <stddef.h>
#include <string.h>

#include "support.h"

int main(int argc, char** argv) {
    const struct Arguments arguments = parse_arguments(argc, argv);
    MPI_Init(NULL, NULL);
    const int peer = 1 - world_rank();
    int value = 0;
    if (!arguments.is_chosen) {
        sleep_for(arguments.number);
    }
    MPI_Sendrecv_replace(&value, 1, MPI_INT, peer, 0, peer, 0, MPI_COMM_WORLD, MPI_STATUS_IGNORE);
    if (!arguments.is_chosen || strcmp(arguments.text, "receive") == 0) {
        MPI_Recv(&value, 1, MPI_INT, peer, 0, MPI_COMM_WORLD, MPI_STATUS_IGNORE);
    } else if (strcmp(arguments.text, "fail") == 0) {
        return 3;
    } else {
        wait_for_licence();
    }
    return finish();
}
