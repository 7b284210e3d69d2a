// Only non-blocking calls and MPI_Test, for NUMBER seconds.
#include <mpi.h>

#include "support.h"

int main(int argc, char** argv) {
    const struct Arguments arguments = parse_arguments(argc, argv);
    start();
    const double end = now() + arguments.number;
    for (int go_on = 1; go_on;) {
        const int has_time = now() < end;
        MPI_Request request = MPI_REQUEST_NULL;
        MPI_Iallreduce(&has_time, &go_on, 1, MPI_INT, MPI_LAND, MPI_COMM_WORLD, &request);
        for (int done = 0; !done;) {
            MPI_Test(&request, &done, MPI_STATUS_IGNORE);
        }
    }
    return finish();
}
