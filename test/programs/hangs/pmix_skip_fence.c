// A plain PMIx client, without MPI. The rank given as the argument sleeps instead of joining a fence.
#include <pmix.h>
#include <stdio.h>
#include <stdlib.h>
#include <time.h>
#include <unistd.h>

__attribute__((noinline)) static void wait_for_licence(void) {
    for (;;) {
        pause();
    }
}

int main(int argc, char** argv) {
    pmix_proc_t self;
    if (argc != 2 || PMIx_Init(&self, NULL, 0) != PMIX_SUCCESS) {
        return EXIT_FAILURE;
    }
    if (self.rank == strtoul(argv[1], NULL, 10)) {
        wait_for_licence();
    }
    usleep(500000);  // Slurm 22.05 rejects a fence from another node while its own is still starting tasks
    struct timespec now;
    clock_gettime(CLOCK_MONOTONIC, &now);
    dprintf(STDOUT_FILENO, "waiting since %ld.%09ld\n", now.tv_sec, now.tv_nsec);
    // Under Slurm 22.05, a fence that collects no data does not wait for other nodes.
    const pmix_info_t collect = {.key = PMIX_COLLECT_DATA, .value = {.type = PMIX_BOOL, .data.flag = true}};
    if (PMIx_Fence(NULL, 0, &collect, 1) != PMIX_SUCCESS) {
        return EXIT_FAILURE;
    }
    return PMIx_Finalize(NULL, 0);
}
