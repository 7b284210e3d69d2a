// One rank resizes a file, which takes all of them, where the others close it.
#include <mpi.h>

#include "support.h"

int main(int argc, char** argv) {
    const struct Arguments arguments = parse_arguments(argc, argv);
    start();
    MPI_File file = MPI_FILE_NULL;
    MPI_File_open(MPI_COMM_WORLD, "./restart.dat", MPI_MODE_CREATE | MPI_MODE_WRONLY, MPI_INFO_NULL, &file);
    if (arguments.is_chosen) {
        MPI_File_set_size(file, 4096);
    }
    MPI_File_close(&file);
    return finish();
}
