// One rank loops for ever outside MPI.
#include <math.h>

#include "support.h"

int main(int argc, char** argv) {
    const struct Arguments arguments = parse_arguments(argc, argv);
    start();
    if (arguments.is_chosen) {
        compute_for(INFINITY);
    }
    return finish();
}
