#include "support.h"

#include <mpi.h>
#include <stdio.h>
#include <stdlib.h>
#include <time.h>
#include <unistd.h>

static int rank_from_launcher(void) {
    const char* text = getenv("PMIX_RANK");
    if (!text) {
        text = getenv("PMI_RANK");
    }
    if (!text) {
        text = getenv("SLURM_PROCID");
    }
    return text ? (int)strtol(text, NULL, 10) : 0;
}

struct Arguments parse_arguments(int argc, char** argv) {
    const int chosen_rank = argc > 1 ? (int)strtol(argv[1], NULL, 10) : 0;
    return (struct Arguments){
        .chosen_rank = chosen_rank,
        .is_chosen = chosen_rank == rank_from_launcher(),
        .number = argc > 2 ? strtod(argv[2], NULL) : 0,
        .text = argc > 3 ? argv[3] : "",
    };
}

static int count_ranks(void) {
    int count = 1;
    MPI_Allreduce(MPI_IN_PLACE, &count, 1, MPI_INT, MPI_SUM, MPI_COMM_WORLD);
    return count;
}

static void announce_start(void) {
    require(setvbuf(stdout, NULL, _IOLBF, 0) == 0, "setvbuf");
    count_ranks();
    if (world_rank() == 0) {
        puts("started");
    }
}

void start(void) {
    MPI_Init(NULL, NULL);
    announce_start();
}

void start_with_threads(void) {
    int provided = 0;
    MPI_Init_thread(NULL, NULL, MPI_THREAD_MULTIPLE, &provided);
    require(provided == MPI_THREAD_MULTIPLE, "MPI_THREAD_MULTIPLE");
    announce_start();
}

int finish(void) {
    const int count = count_ranks();
    if (world_rank() == 0) {
        printf("finished with %d ranks\n", count);
    }
    return MPI_Finalize();
}

int world_rank(void) {
    int rank = 0;
    MPI_Comm_rank(MPI_COMM_WORLD, &rank);
    return rank;
}

int world_size(void) {
    int size = 0;
    MPI_Comm_size(MPI_COMM_WORLD, &size);
    return size;
}

double now(void) {
    struct timespec time;
    clock_gettime(CLOCK_MONOTONIC, &time);
    return (double)time.tv_sec + (double)time.tv_nsec / 1e9;
}

void compute_for(double seconds) {
    volatile unsigned state = 1;
    const double end = now() + seconds;
    while (now() < end) {
        for (int i = 0; i < 50000; ++i) {
            state = state * 69069 + 1;
        }
    }
}

void sleep_for(double seconds) {
    require(usleep((useconds_t)(seconds * 1e6)) == 0, "usleep");
}

void wait_for_licence(void) {
    for (;;) {
        pause();
    }
}

void require(bool condition, const char* what) {
    if (!condition) {
        perror(what);
        _exit(EXIT_FAILURE);
    }
}
