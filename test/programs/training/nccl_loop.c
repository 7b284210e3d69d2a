// Uses NCCL with no framework: CULPRIT TURN WAY. The way is "calls", "graph", or "connect", whose first call
// waits.
#include <stdio.h>
#include <stdlib.h>
#include <string.h>
#include <time.h>
#include <unistd.h>

// NOLINTBEGIN(readability-identifier-naming): the names are NVIDIA's
struct UniqueId {
    char bytes[128];
};
int ncclCommInitRankConfig(void** communicator, int count, struct UniqueId id, int rank);
int ncclAllReduce(void);
int ncclAllToAll(void);
int cudaStreamSynchronize(void);
int cudaStreamBeginCapture(void);
int cudaStreamEndCapture(void* stream, void** graph);
int cudaGraphLaunch(void);
// NOLINTEND(readability-identifier-naming)
int run_kernel(double seconds);

__attribute__((noinline)) static void fetch_shard(void) {
    for (;;) sleep(3600);  // the shard never comes
}

static int number(const char* text) {
    return text != NULL ? (int)strtol(text, NULL, 10) : 0;
}

int main(int argc, char** argv) {
    if (argc != 4) return 2;
    const int rank = number(getenv("SLURM_PROCID"));
    const char *turn = rank == number(argv[1]) ? argv[2] : "", *way = argv[3];
    void* handle = NULL;
    ncclCommInitRankConfig(&handle, number(getenv("SLURM_NTASKS")), (struct UniqueId){{0}}, rank);
    cudaStreamBeginCapture();
    ncclAllReduce();
    cudaStreamEndCapture(NULL, &handle);
    for (int step = 0; step < 150; ++step) {
        if (step == 20 && strcmp(turn, "sleep") == 0) fetch_shard();
        // Every rank then works on its GPU for long, without a collective.
        for (int kernel = 0; step == 20 && strcmp(argv[2], "evaluate") == 0 && kernel < 120; ++kernel) {
            run_kernel(0.05);
            cudaStreamSynchronize();
        }
        usleep(40000);
        if (strcmp(way, "graph") == 0)
            cudaGraphLaunch();
        else if (strcmp(way, "connect") == 0)
            ncclAllToAll();
        else
            ncclAllReduce();
        cudaStreamSynchronize();  // for the step's result
    }
    return 0;
}
