// Steps until the file "stop" exists. The chosen rank has NUMBER percent more work. TEXT has the words:
//   "pipeline" or "farm" for that shape, in place of an allreduce; "sleep" to stand in for computing;
//   "coarse" for steps of 0.2 s; "talk" to spend a fifth of each step in a reduction.
// Each rank then prints the share of its time that it has spent outside MPI.
#include <mpi.h>
#include <stdio.h>
#include <string.h>
#include <time.h>
#include <unistd.h>

#include "support.h"

static bool sleeps;
static double outside;

static double own_time(void) {
    struct timespec time;
    clock_gettime(CLOCK_THREAD_CPUTIME_ID, &time);
    return (double)time.tv_sec + (double)time.tv_nsec / 1e9;
}

// The work is a fixed amount of processor time, so a rank that is starved takes longer.
__attribute__((always_inline)) static inline void spend(double seconds) {
    const double start = now();
    if (sleeps) usleep((useconds_t)(seconds * 1e6));
    for (const double until = own_time() + seconds; !sleeps && own_time() < until;)
        for (volatile int cell = 0; cell < 2000; ++cell) {
        }
    outside += now() - start;
}

__attribute__((noinline)) static void assemble(double seconds) {
    spend(seconds);
}

__attribute__((noinline)) static void relax_cells(double seconds, double percent) {
    spend(seconds * percent / 100);  // the extra work
}

static int should_stop(void) {
    return world_rank() == 0 && access("stop", F_OK) == 0;
}

static int hand_out_task(void) {
    static int dismissed;
    MPI_Status status;
    int stop = 0;
    MPI_Recv(NULL, 0, MPI_INT, MPI_ANY_SOURCE, 0, MPI_COMM_WORLD, &status);
    stop = should_stop();
    MPI_Send(&stop, 1, MPI_INT, status.MPI_SOURCE, 0, MPI_COMM_WORLD);
    return (dismissed += stop) == world_size() - 1;
}

// As much time in MPI as a large reduction would take.
static void talk_for(double seconds) {
    static double values[1 << 14];
    for (const double until = now() + seconds; now() < until;)
        MPI_Allreduce(values, values + (1 << 13), 1 << 13, MPI_DOUBLE, MPI_SUM, MPI_COMM_SELF);
}

int main(int argc, char** argv) {
    const struct Arguments arguments = parse_arguments(argc, argv);
    const bool is_farm = strstr(arguments.text, "farm"), is_pipeline = strstr(arguments.text, "pipeline");
    const double unit = strstr(arguments.text, "coarse") ? 0.2 : 0.02;
    sleeps = strstr(arguments.text, "sleep");
    start();
    const int rank = world_rank();
    const double began = now();
    for (int stop = 0; !stop;) {
        if (is_farm && rank == 0) {
            stop = hand_out_task();
            continue;
        }
        if (is_farm) MPI_Send(NULL, 0, MPI_INT, 0, 0, MPI_COMM_WORLD);
        if (is_farm || (is_pipeline && rank > 0))
            MPI_Recv(&stop, 1, MPI_INT, is_farm ? 0 : rank - 1, 0, MPI_COMM_WORLD, MPI_STATUS_IGNORE);
        assemble(unit);
        if (arguments.is_chosen && arguments.number > 0) relax_cells(unit, arguments.number);
        if (strstr(arguments.text, "talk")) talk_for(unit / 4);
        stop |= should_stop();
        if (is_pipeline && rank + 1 < world_size()) MPI_Send(&stop, 1, MPI_INT, rank + 1, 0, MPI_COMM_WORLD);
        if (!is_farm && !is_pipeline) MPI_Allreduce(MPI_IN_PLACE, &stop, 1, MPI_INT, MPI_MAX, MPI_COMM_WORLD);
    }
    printf("outside %d %f\n", rank, outside / (now() - began));
    return finish();
}
