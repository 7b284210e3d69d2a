// For LD_PRELOAD. With INJECT="RANK deadlock SECONDS", that long after its first barrier or reduction, that
// rank waits for a message that nobody sends, where the others enter the next one over all ranks. It prints
// "injected" first. Unlike inject_hang's faults this one calls MPI, so it cannot strike at any instruction.
#include <mpi.h>
#include <stdio.h>
#include <stdlib.h>

enum { UNUSED_TAG = 32767 };

static void strike_if_due(MPI_Comm communicator) {
    static double first_call;
    const char* plan = getenv("INJECT");
    int chosen = 0, rank = 0, size = 0, members = 0;
    double seconds = 0;
    MPI_Comm_rank(MPI_COMM_WORLD, &rank);
    if (!plan || sscanf(plan, "%d deadlock %lf", &chosen, &seconds) != 2 || rank != chosen) {
        return;
    }
    // Its first reading may be 0.
    const double now = MPI_Wtime() + 1;
    first_call = first_call > 0 ? first_call : now;
    MPI_Comm_size(MPI_COMM_WORLD, &size);
    MPI_Comm_size(communicator, &members);
    if (now - first_call >= seconds && members == size) {
        fputs("injected\n", stderr);
        MPI_Recv(NULL, 0, MPI_BYTE, (rank + 1) % size, UNUSED_TAG, MPI_COMM_WORLD, MPI_STATUS_IGNORE);
    }
}

int MPI_Barrier(MPI_Comm comm) {
    strike_if_due(comm);
    return PMPI_Barrier(comm);
}

int MPI_Allreduce(const void* sendbuf, void* recvbuf, int count, MPI_Datatype datatype, MPI_Op op,
                  MPI_Comm comm) {
    strike_if_due(comm);
    return PMPI_Allreduce(sendbuf, recvbuf, count, datatype, op, comm);
}

// Open MPI's Fortran binding goes straight to PMPI_Barrier.
void mpi_barrier_(const MPI_Fint* comm, MPI_Fint* error) {
    strike_if_due(MPI_Comm_f2c(*comm));
    *error = PMPI_Barrier(MPI_Comm_f2c(*comm));
}
