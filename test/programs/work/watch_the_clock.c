// One rank reads the clock for ever, so it is nearly always in the vDSO or a PLT stub.
#include <time.h>

#include "support.h"

int main(int argc, char** argv) {
    const struct Arguments arguments = parse_arguments(argc, argv);
    start();
    struct timespec time;
    while (arguments.is_chosen && clock_gettime(CLOCK_MONOTONIC, &time) == 0) {
    }
    return finish();
}
