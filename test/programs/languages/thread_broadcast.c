// One rank's main thread goes on to a barrier. Its other thread makes the broadcast that the rest wait in,
// after NUMBER seconds. With the TEXT "alarm", a signal handler wakes it.
#include <mpi.h>
#include <pthread.h>
#include <semaphore.h>
#include <signal.h>
#include <string.h>
#include <unistd.h>

#include "support.h"

static MPI_Comm control;
static sem_t alarm_rang;
static struct Arguments arguments;

static void ring(int signal) {
    (void)signal;
    sem_post(&alarm_rang);  // NOLINT(bugprone-signal-handler,cert-sig30-c): POSIX allows it
}

static void* broadcast(void* unused) {
    if (arguments.is_chosen && strcmp(arguments.text, "alarm") == 0) {
        require(sem_init(&alarm_rang, 0, 0) == 0 && signal(SIGALRM, ring) != SIG_ERR, "signal");
        alarm((unsigned)arguments.number);
        while (sem_wait(&alarm_rang) != 0) continue;
    } else if (arguments.is_chosen) {
        sleep_for(arguments.number);
    }
    int command = 0;
    MPI_Bcast(&command, 1, MPI_INT, arguments.chosen_rank, control);
    return unused;
}

int main(int argc, char** argv) {
    arguments = parse_arguments(argc, argv);
    start_with_threads();
    MPI_Comm_dup(MPI_COMM_WORLD, &control);
    pthread_t thread = 0;
    if (arguments.is_chosen) {
        require(pthread_create(&thread, NULL, broadcast, NULL) == 0, "thread");
    } else {
        broadcast(NULL);
    }
    MPI_Barrier(MPI_COMM_WORLD);
    if (arguments.is_chosen) pthread_join(thread, NULL);
    return finish();
}
