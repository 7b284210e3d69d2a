// One rank never calls MPI_Init.
#include "support.h"

int main(int argc, char** argv) {
    const struct Arguments arguments = parse_arguments(argc, argv);
    if (arguments.is_chosen) {
        wait_for_licence();
    }
    start();
    return finish();
}
