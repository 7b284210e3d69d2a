// All ranks together write NUMBER MiB to the file TEXT, in one call.
#include <mpi.h>
#include <stdlib.h>

#include "support.h"

int main(int argc, char** argv) {
    const struct Arguments arguments = parse_arguments(argc, argv);
    start();
    const int share = (int)(arguments.number * 1024 * 1024) / world_size();
    char* data = calloc((size_t)share, 1);
    require(data != NULL, "calloc");
    MPI_File file = MPI_FILE_NULL;
    MPI_File_set_errhandler(MPI_FILE_NULL, MPI_ERRORS_ARE_FATAL);
    MPI_File_open(MPI_COMM_WORLD, arguments.text, MPI_MODE_CREATE | MPI_MODE_WRONLY, MPI_INFO_NULL, &file);
    MPI_File_write_at_all(file, (MPI_Offset)share * world_rank(), data, share, MPI_BYTE, MPI_STATUS_IGNORE);
    MPI_File_close(&file);
    free(data);
    return finish();
}
