// One rank computes for NUMBER seconds before MPI_Init.
#include "support.h"

int main(int argc, char** argv) {
    const struct Arguments arguments = parse_arguments(argc, argv);
    if (arguments.is_chosen) {
        compute_for(arguments.number);
    }
    start();
    return finish();
}
