// Rank 0 spins until the file "stop" exists, and prints each second how often it was interrupted, and for how
// many microseconds. The other ranks sleep.
#include <stdio.h>
#include <unistd.h>

#include "support.h"

int main(void) {
    const double shortest = 2e-6, longest = 3e-4;  // a longer one is another process's turn
    start();
    while (access("stop", F_OK) != 0) {
        if (world_rank() != 0) {
            sleep_for(1);
            continue;
        }
        double lost = 0, last = now();
        int count = 0;
        for (const double until = last + 1; last < until;) {
            const double gap = now() - last;
            count += gap > shortest && gap < longest;
            lost += gap > shortest && gap < longest ? gap : 0;
            last += gap;
        }
        printf("%d %.0f\n", count, 1e6 * lost);
        fflush(stdout);
    }
    return finish();
}
