// Times MPI calls with and without the flight recorder, in alternating blocks of one process.
// Addresses taken before MPI_Init lead past the recorder; those taken after it lead through it.
// Prints one line for each case: its name, then nanoseconds a call, bare and recorded.
#include <dlfcn.h>
#include <mpi.h>
#include <stdio.h>
#include <stdlib.h>
#include <string.h>
#include <time.h>

enum { BLOCKS = 401, ROUNDS = 1000 };

struct Calls {
    __typeof__(MPI_Allreduce)* allreduce;
    __typeof__(MPI_Send)* send;
    __typeof__(MPI_Isend)* isend;
    __typeof__(MPI_Irecv)* irecv;
    __typeof__(MPI_Waitall)* waitall;
    __typeof__(MPI_Test)* test;
};

static MPI_Comm duplicate;
static MPI_Request unmatched;

static struct Calls look_up(void) {
    return (struct Calls){dlsym(RTLD_DEFAULT, "PMPI_Allreduce"), dlsym(RTLD_DEFAULT, "PMPI_Send"),
                          dlsym(RTLD_DEFAULT, "PMPI_Isend"),     dlsym(RTLD_DEFAULT, "PMPI_Irecv"),
                          dlsym(RTLD_DEFAULT, "PMPI_Waitall"),   dlsym(RTLD_DEFAULT, "PMPI_Test")};
}

// Each case returns how many calls it made.

static int allreduce(const struct Calls* calls) {
    double one = 1, sum = 0;
    calls->allreduce(&one, &sum, 1, MPI_DOUBLE, MPI_SUM, duplicate);
    return 1;
}

static int send_to_nobody(const struct Calls* calls) {
    const double value = 1;
    calls->send(&value, 1, MPI_DOUBLE, MPI_PROC_NULL, 0, MPI_COMM_WORLD);
    return 1;
}

static int exchange_with_self(const struct Calls* calls) {
    double out = 1, in = 0;
    MPI_Request requests[2];
    calls->irecv(&in, 1, MPI_DOUBLE, 0, 0, duplicate, &requests[0]);
    calls->isend(&out, 1, MPI_DOUBLE, 0, 0, duplicate, &requests[1]);
    calls->waitall(2, requests, MPI_STATUSES_IGNORE);
    return 3;
}

static int poll_in_vain(const struct Calls* calls) {
    int done = 0;
    calls->test(&unmatched, &done, MPI_STATUS_IGNORE);
    return 1;
}

static double time_block(int (*make_calls)(const struct Calls*), const struct Calls* calls) {
    struct timespec start, end;
    int made = 0;
    clock_gettime(CLOCK_MONOTONIC, &start);
    for (int round = 0; round < ROUNDS; ++round) made += make_calls(calls);
    clock_gettime(CLOCK_MONOTONIC, &end);
    return ((double)(end.tv_sec - start.tv_sec) * 1e9 + (double)(end.tv_nsec - start.tv_nsec)) / made;
}

static int ascending(const void* one, const void* other) {
    return (*(const double*)one > *(const double*)other) - (*(const double*)one < *(const double*)other);
}

static double median(double* values) {
    qsort(values, BLOCKS, sizeof *values, ascending);
    return values[BLOCKS / 2];
}

// The difference is taken between neighbouring blocks, which meet the same noise.
static void compare(const char* name, int (*make_calls)(const struct Calls*), const struct Calls* bare,
                    const struct Calls* recorded) {
    double times[BLOCKS], differences[BLOCKS];
    for (int block = 0; block < BLOCKS; ++block) {
        times[block] = time_block(make_calls, bare);
        differences[block] = time_block(make_calls, recorded) - times[block];
    }
    int rank = 0;
    MPI_Comm_rank(MPI_COMM_WORLD, &rank);
    if (rank == 0) printf("%s %.2f %.2f\n", name, median(times), median(times) + median(differences));
}

int main(int argc, char** argv) {
    const struct Calls bare = look_up();
    const int wanted = argc > 1 && strcmp(argv[1], "multiple") == 0 ? MPI_THREAD_MULTIPLE : MPI_THREAD_SINGLE;
    int provided = 0, size = 0, value = 0;
    MPI_Init_thread(NULL, NULL, wanted, &provided);
    const struct Calls recorded = look_up();
    if (recorded.allreduce == bare.allreduce) {
        fputs("the recorder is not loaded\n", stderr);
        MPI_Abort(MPI_COMM_WORLD, EXIT_FAILURE);
    }
    MPI_Comm_size(MPI_COMM_WORLD, &size);
    MPI_Comm_dup(MPI_COMM_WORLD, &duplicate);
    compare("allreduce", allreduce, &bare, &recorded);
    if (size == 1) {
        compare("send", send_to_nobody, &bare, &recorded);
        compare("irecv_isend_waitall", exchange_with_self, &bare, &recorded);
        recorded.irecv(&value, 1, MPI_INT, 0, 1, MPI_COMM_WORLD, &unmatched);
        compare("test", poll_in_vain, &bare, &recorded);
        MPI_Send(&size, 1, MPI_INT, 0, 1, MPI_COMM_WORLD);
        recorded.waitall(1, &unmatched, MPI_STATUSES_IGNORE);
    }
    return MPI_Finalize();
}
