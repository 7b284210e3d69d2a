// Every main thread waits in MPI. Another thread of one rank ends that after NUMBER seconds, which
// it spends as TEXT says: "compute", "timer" or "socket".
#include <mpi.h>
#include <poll.h>
#include <pthread.h>
#include <string.h>
#include <sys/socket.h>

#include "support.h"

static void wait_on_socket(double seconds) {
    int ends[2];
    require(socketpair(AF_UNIX, SOCK_STREAM, 0, ends) == 0, "socketpair");
    struct pollfd silent_end = {.fd = ends[0], .events = POLLIN};
    require(poll(&silent_end, 1, (int)(seconds * 1000)) == 0, "poll");
}

static void* work_then_send(void* data) {
    const struct Arguments* arguments = data;
    if (strcmp(arguments->text, "compute") == 0) {
        compute_for(arguments->number);
    } else if (strcmp(arguments->text, "timer") == 0) {
        sleep_for(arguments->number);
    } else {
        wait_on_socket(arguments->number);
    }
    const int value = 1;
    MPI_Send(&value, 1, MPI_INT, world_rank(), 0, MPI_COMM_WORLD);
    return NULL;
}

int main(int argc, char** argv) {
    const struct Arguments arguments = parse_arguments(argc, argv);
    start_with_threads();
    if (arguments.is_chosen) {
        pthread_t helper = 0;
        require(pthread_create(&helper, NULL, work_then_send, (void*)&arguments) == 0, "thread");
        int value = 0;
        MPI_Recv(&value, 1, MPI_INT, world_rank(), 0, MPI_COMM_WORLD, MPI_STATUS_IGNORE);
        pthread_join(helper, NULL);
    }
    return finish();
}
