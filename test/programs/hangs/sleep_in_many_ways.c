// Rank 0 waits in MPI. Each of five others sleeps in a place from which the way back to main is hard to find.
#include <linux/futex.h>
#include <mpi.h>
#include <signal.h>
#include <sys/syscall.h>
#include <unistd.h>

#include "support.h"

static volatile int word;

// syscall() calls nothing, so it need not save its return address.
__attribute__((noinline)) static void in_a_leaf(void) {
    while (word == 0) {
        syscall(SYS_futex, &word, FUTEX_WAIT, 0, NULL);  // the leaf
    }
}

__attribute__((noinline)) static void in_a_frame_of_any_size(int size) {
    volatile int words[size];
    for (words[0] = 0; words[0] == 0;) {
        syscall(SYS_futex, words, FUTEX_WAIT, 0, NULL);  // below an array
    }
}

static void (*volatile pointer)(void) = in_a_leaf;

static void on_signal(int number) {
    while (word != number) {
        pause();  // in the handler
    }
}

int main(void) {
    start();
    const int rank = world_rank();
    if (rank == 1) {
        in_a_leaf();  // directly
    } else if (rank == 2) {
        in_a_frame_of_any_size(100 * world_size());
    } else if (rank == 3) {
        pointer();
    } else if (rank == 4) {
        require(signal(SIGUSR1, on_signal) != SIG_ERR && raise(SIGUSR1) == 0, "raise");
    } else if (rank == 5) {
        wait_for_licence();
    }
    MPI_Barrier(MPI_COMM_WORLD);
    return finish();
}
