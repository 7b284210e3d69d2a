// A PMPI tool: counts barriers, and prints the count in MPI_Finalize.
#include <mpi.h>
#include <stdio.h>

static int barriers = -1;

int MPI_Init(int* argc, char*** argv) {
    barriers = 0;
    return PMPI_Init(argc, argv);
}

int MPI_Barrier(MPI_Comm communicator) {
    ++barriers;
    return PMPI_Barrier(communicator);
}

int MPI_Finalize(void) {
    printf("the tool counted %d barriers\n", barriers);
    return PMPI_Finalize();
}
