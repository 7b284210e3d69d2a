// One rank gets SIGSTOP while it waits in MPI_Recv.
#include <mpi.h>
#include <signal.h>
#include <time.h>

#include "support.h"

static void stop_soon(void) {
    struct sigevent event = {.sigev_notify = SIGEV_SIGNAL, .sigev_signo = SIGSTOP};
    const struct itimerspec delay = {.it_value.tv_nsec = 300000000};
    timer_t timer = NULL;
    require(timer_create(CLOCK_MONOTONIC, &event, &timer) == 0, "timer_create");
    require(timer_settime(timer, 0, &delay, NULL) == 0, "timer_settime");
}

int main(int argc, char** argv) {
    const struct Arguments arguments = parse_arguments(argc, argv);
    start();
    int value = 0;
    if (arguments.is_chosen) {
        stop_soon();
        MPI_Recv(&value, 1, MPI_INT, MPI_ANY_SOURCE, 0, MPI_COMM_WORLD, MPI_STATUS_IGNORE);
    }
    return finish();
}
