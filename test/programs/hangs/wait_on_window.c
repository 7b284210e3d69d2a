// One rank waits as TEXT says: for a "lock" that rank 0 keeps, or in a loop that "polls" its own window.
#include <mpi.h>
#include <string.h>

#include "support.h"

int main(int argc, char** argv) {
    const struct Arguments arguments = parse_arguments(argc, argv);
    start();
    volatile int* flag = NULL;
    MPI_Win window = MPI_WIN_NULL;
    MPI_Win_allocate(sizeof *flag, sizeof *flag, MPI_INFO_NULL, MPI_COMM_WORLD, (void*)&flag, &window);
    *flag = 0;
    if (world_rank() == 0) {
        MPI_Win_lock(MPI_LOCK_EXCLUSIVE, 0, 0, window);
    }
    MPI_Barrier(MPI_COMM_WORLD);
    if (arguments.is_chosen) {
        const int target = strcmp(arguments.text, "lock") == 0 ? 0 : world_rank();
        MPI_Win_lock(MPI_LOCK_SHARED, target, 0, window);
        while (*flag == 0) {
            MPI_Win_flush(target, window);
            sleep_for(arguments.number);
        }
    }
    return finish();
}
