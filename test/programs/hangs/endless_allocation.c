// One rank allocates for ever outside MPI.
#include <stdlib.h>

#include "support.h"

int main(int argc, char** argv) {
    const struct Arguments arguments = parse_arguments(argc, argv);
    start();
    while (arguments.is_chosen) {
        void* volatile block = malloc(64);
        free(block);
    }
    return finish();
}
