// A reduction that knows nothing of MPI. It computes until the later of the two times that it is given.
#include <time.h>

void wait_for_latest(const double* offered, double* latest) {
    if (*offered > *latest) *latest = *offered;
    volatile unsigned state = 1;
    while ((double)time(NULL) < *latest) {
        for (int i = 0; i < 50000; ++i) state = state * 69069 + 1;
    }
}
