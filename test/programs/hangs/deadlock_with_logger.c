// Every rank receives first, while another of its threads adds a line to a log ten times a second.
#include <fcntl.h>
#include <mpi.h>
#include <pthread.h>
#include <stdio.h>

#include "support.h"

static void* keep_log(void* unused) {
    const int log = open("log", O_WRONLY | O_CREAT | O_APPEND, 0600);
    while (dprintf(log, "still alive at %f\n", now()) > 0) sleep_for(0.1);
    return unused;
}

int main(void) {
    start();
    pthread_t logger = 0;
    require(pthread_create(&logger, NULL, keep_log, NULL) == 0, "thread");
    int value = 0;
    MPI_Recv(&value, 1, MPI_INT, MPI_ANY_SOURCE, 0, MPI_COMM_WORLD, MPI_STATUS_IGNORE);
    return finish();
}
