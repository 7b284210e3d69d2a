// One rank opens files until it may open no more, works for a second, and then needs connections.
#include <fcntl.h>
#include <mpi.h>
#include <stddef.h>

#include "support.h"

int main(int argc, char** argv) {
    const struct Arguments arguments = parse_arguments(argc, argv);
    MPI_Init(NULL, NULL);
    if (arguments.is_chosen) {
        while (open("/dev/null", O_RDONLY | O_CLOEXEC) >= 0) {
        }
        compute_for(1);
    }
    return finish();
}
