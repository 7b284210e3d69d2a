// One task exits with 0 before MPI_Init.
#include "support.h"

int main(int argc, char** argv) {
    const struct Arguments arguments = parse_arguments(argc, argv);
    if (arguments.is_chosen) {
        return 0;
    }
    start();
    return finish();
}
