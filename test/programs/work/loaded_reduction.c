// Every rank is inside MPI for NUMBER seconds, while a reduction from the library TEXT computes.
#include <dlfcn.h>
#include <mpi.h>
#include <time.h>

#include "support.h"

int main(int argc, char** argv) {
    const struct Arguments arguments = parse_arguments(argc, argv);
    start();
    MPI_Op operation = MPI_OP_NULL;
    MPI_Op_create((MPI_User_function*)dlsym(dlopen(arguments.text, RTLD_NOW), "wait_for_latest"), 1,
                  &operation);
    const double end = (double)time(NULL) + arguments.number;
    double latest = 0;
    MPI_Reduce(&end, &latest, 1, MPI_DOUBLE, operation, 0, MPI_COMM_WORLD);
    return finish();
}
