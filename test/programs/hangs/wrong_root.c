// One rank takes itself for the root of a large broadcast, where the others take rank 0.
#include <mpi.h>

#include "support.h"

enum { LENGTH = 1 << 20 };
static char table[LENGTH];

int main(int argc, char** argv) {
    const struct Arguments arguments = parse_arguments(argc, argv);
    start();
    MPI_Bcast(table, LENGTH, MPI_CHAR, arguments.is_chosen ? arguments.chosen_rank : 0, MPI_COMM_WORLD);
    return finish();
}
