// OpenSHMEM. PEs 0 and 1 pass a counter back and forth for NUMBER seconds, while the others wait in
// shmem_finalize. With the TEXT "wait", the chosen PE waits for ever where the others enter a barrier.
#include <shmem.h>
#include <stdio.h>
#include <string.h>

#include "support.h"

static long counter;

static void pass_counter(long rounds) {
    const int own = shmem_my_pe();
    for (long round = 1; round <= rounds; ++round) {
        if (own == 1) {
            shmem_long_wait_until(&counter, SHMEM_CMP_GE, round);
            sleep_for(0.1);
        }
        shmem_long_p(&counter, round, 1 - own);
        shmem_quiet();
        if (own == 0) {
            shmem_long_wait_until(&counter, SHMEM_CMP_GE, round);
        }
    }
}

int main(int argc, char** argv) {
    const struct Arguments arguments = parse_arguments(argc, argv);
    shmem_init();
    if (arguments.is_chosen && strcmp(arguments.text, "wait") == 0) {
        shmem_long_wait_until(&counter, SHMEM_CMP_EQ, -1);
    }
    shmem_barrier_all();
    if (shmem_my_pe() < 2) {
        pass_counter((long)(arguments.number * 10));
    }
    if (shmem_my_pe() == 0) {
        printf("counted to %ld\n", counter);
        fflush(stdout);
    }
    shmem_finalize();
}
