// One rank hands rank 0 a message in parts, two a second for NUMBER seconds. It needs MPI 4.
#include <mpi.h>

#include "support.h"

int main(int argc, char** argv) {
    const struct Arguments arguments = parse_arguments(argc, argv);
    static int values[1024];
    const int parts = 2 * (int)arguments.number;
    require(parts <= (int)(sizeof values / sizeof *values) && MPI_VERSION >= 4, "partitions");
    start();
#if MPI_VERSION >= 4
    MPI_Request request = MPI_REQUEST_NULL;
    if (arguments.is_chosen) {
        MPI_Psend_init(values, parts, 1, MPI_INT, 0, 0, MPI_COMM_WORLD, MPI_INFO_NULL, &request);
    } else {
        MPI_Precv_init(values, parts, 1, MPI_INT, arguments.chosen_rank, 0, MPI_COMM_WORLD, MPI_INFO_NULL,
                       &request);
    }
    MPI_Start(&request);
    for (int part = 0; arguments.is_chosen && part < parts; ++part) {
        sleep_for(0.5);
        MPI_Pready(part, request);
    }
    MPI_Wait(&request, MPI_STATUS_IGNORE);
    MPI_Request_free(&request);
#endif
    return finish();
}
