// A thread of every rank listens for a message, which the main thread never gets round to sending.
#include <mpi.h>
#include <pthread.h>

#include "support.h"

static void* listen_for_work(void* value) {
    MPI_Recv(value, 1, MPI_INT, MPI_ANY_SOURCE, 0, MPI_COMM_WORLD, MPI_STATUS_IGNORE);
    return NULL;
}

int main(void) {
    start_with_threads();
    int value = 0;
    pthread_t listener = 0;
    require(pthread_create(&listener, NULL, listen_for_work, &value) == 0, "thread");
    wait_for_licence();
    return finish();
}
