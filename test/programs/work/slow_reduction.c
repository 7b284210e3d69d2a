// Every rank is inside MPI while a user's reduction computes, until NUMBER seconds have passed.
#include <mpi.h>

#include "support.h"

// NOLINTNEXTLINE(readability-non-const-parameter): MPI_User_function fixes the signature.
static void latest_in_due_course(void* input, void* result, int* length, MPI_Datatype* type) {
    (void)length;
    (void)type;
    const double* offered = input;
    double* latest = result;
    if (*offered > *latest) {
        *latest = *offered;
    }
    compute_for(*latest - now());
}

int main(int argc, char** argv) {
    const struct Arguments arguments = parse_arguments(argc, argv);
    start();
    MPI_Op operation = MPI_OP_NULL;
    MPI_Op_create(latest_in_due_course, 1, &operation);
    double end = now() + arguments.number;
    MPI_Allreduce(MPI_IN_PLACE, &end, 1, MPI_DOUBLE, operation, MPI_COMM_WORLD);
    MPI_Op_free(&operation);
    return finish();
}
