// For some seconds ranks 0 and 1 seem to wait for each other, while the rest iterate. The text says why they
// do not: rank 0 takes its message from any source ("wildcard"), across an intercommunicator ("intercomm"),
// waits for a message of rank 1 that has come and one of rank 2 that has not ("waitall"), or has a thread
// that sends.
#include <mpi.h>
#include <pthread.h>
#include <string.h>

#include "support.h"

static struct Arguments arguments;

static bool way_is(const char* way) {
    return strcmp(arguments.text, way) == 0;
}

static void send_to(int rank, MPI_Comm communicator) {
    MPI_Send(&rank, 1, MPI_INT, rank, 0, communicator);
}

static void receive_from(int rank, MPI_Comm communicator) {
    int value = 0;
    MPI_Recv(&value, 1, MPI_INT, rank, 0, communicator, MPI_STATUS_IGNORE);
}

static void* send_later(void* unused) {
    sleep_for(arguments.number);
    send_to(1, MPI_COMM_WORLD);
    return unused;
}

static void run_rank_0(MPI_Comm bridge) {
    if (way_is("thread")) {
        pthread_t sender;
        pthread_create(&sender, NULL, send_later, NULL);
        receive_from(1, MPI_COMM_WORLD);
        pthread_join(sender, NULL);
        return;
    }
    if (way_is("waitall")) {
        int values[2];
        MPI_Request requests[2];
        MPI_Status statuses[2];
        MPI_Irecv(&values[0], 1, MPI_INT, 1, 0, MPI_COMM_WORLD, &requests[0]);
        MPI_Irecv(&values[1], 1, MPI_INT, 2, 0, MPI_COMM_WORLD, &requests[1]);
        MPI_Waitall(2, requests, statuses);
    }
    if (way_is("wildcard")) receive_from(MPI_ANY_SOURCE, MPI_COMM_WORLD);
    if (way_is("intercomm")) receive_from(1, bridge);  // which is world rank 3
    send_to(1, MPI_COMM_WORLD);
}

static void run_rank_1(void) {
    if (way_is("waitall")) send_to(0, MPI_COMM_WORLD);
    receive_from(0, MPI_COMM_WORLD);
    if (way_is("thread")) send_to(0, MPI_COMM_WORLD);
}

static void iterate_then_send(MPI_Comm rest, MPI_Comm bridge) {
    const double end = now() + arguments.number;
    for (int goes_on = 1; goes_on; sleep_for(0.02)) {
        goes_on = now() < end;
        MPI_Allreduce(MPI_IN_PLACE, &goes_on, 1, MPI_INT, MPI_MIN, rest);
    }
    if (world_rank() == 2 && (way_is("wildcard") || way_is("waitall"))) send_to(0, MPI_COMM_WORLD);
    if (world_rank() == 3 && way_is("intercomm")) send_to(0, bridge);
}

int main(int argc, char** argv) {
    arguments = parse_arguments(argc, argv);
    start_with_threads();
    const int rank = world_rank();
    MPI_Comm half = MPI_COMM_NULL, bridge = MPI_COMM_NULL;
    MPI_Comm_split(MPI_COMM_WORLD, rank < 2, rank, &half);
    MPI_Intercomm_create(half, 0, MPI_COMM_WORLD, rank < 2 ? 2 : 0, 9, &bridge);
    if (rank == 0) run_rank_0(bridge);
    if (rank == 1) run_rank_1();
    if (rank >= 2) iterate_then_send(half, bridge);
    return finish();
}
