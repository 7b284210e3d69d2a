// Every rank polls for a message from the next. The text says what ends that after some seconds:
// "deadline", which the loop checks with MPI_Wtime; "thread", which sleeps and then sends; or nothing.
#include <mpi.h>
#include <pthread.h>
#include <string.h>

#include "support.h"

static void* send_later(void* seconds) {
    if (seconds != NULL) sleep_for(*(const double*)seconds);
    const int value = 0;
    MPI_Send(&value, 1, MPI_INT, (world_rank() + world_size() - 1) % world_size(), 3, MPI_COMM_WORLD);
    return NULL;
}

int main(int argc, char** argv) {
    struct Arguments arguments = parse_arguments(argc, argv);
    const bool has_deadline = strcmp(arguments.text, "deadline") == 0;
    const bool has_thread = strcmp(arguments.text, "thread") == 0 && arguments.is_chosen;
    start_with_threads();
    pthread_t sender;
    if (has_thread) pthread_create(&sender, NULL, send_later, &arguments.number);

    int value = 0, done = 0;
    MPI_Request request = MPI_REQUEST_NULL;
    MPI_Irecv(&value, 1, MPI_INT, (world_rank() + 1) % world_size(), 3, MPI_COMM_WORLD, &request);
    const double deadline = MPI_Wtime() + arguments.number;
    while (!done && !(has_deadline && MPI_Wtime() > deadline)) MPI_Test(&request, &done, MPI_STATUS_IGNORE);

    if (has_thread) {
        pthread_join(sender, NULL);
    } else {
        send_later(NULL);
    }
    MPI_Wait(&request, MPI_STATUS_IGNORE);
    return finish();
}
