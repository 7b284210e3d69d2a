// One rank computes for NUMBER seconds after MPI_Finalize.
#include "support.h"

int main(int argc, char** argv) {
    const struct Arguments arguments = parse_arguments(argc, argv);
    start();
    finish();
    if (arguments.is_chosen) {
        compute_for(arguments.number);
    }
    return 0;
}
