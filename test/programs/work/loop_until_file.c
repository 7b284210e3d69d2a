// Nothing but allreduces, until a rank sees the file "stop".
#include <mpi.h>
#include <unistd.h>

#include "support.h"

int main(void) {
    start();
    for (int go_on = 1; go_on;) {
        go_on = access("stop", F_OK) != 0;
        MPI_Allreduce(MPI_IN_PLACE, &go_on, 1, MPI_INT, MPI_LAND, MPI_COMM_WORLD);
    }
    return finish();
}
