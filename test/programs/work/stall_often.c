// One rank sleeps for NUMBER seconds, again and again, with a spell of progress between. Ends at the file
// "stop".
#include <mpi.h>
#include <unistd.h>

#include "support.h"

int main(int argc, char** argv) {
    const struct Arguments arguments = parse_arguments(argc, argv);
    start();
    for (int go_on = 1, round = 0; go_on; ++round) {
        sleep_for(arguments.is_chosen && round % 50 == 49 ? arguments.number : 0.01);
        go_on = access("stop", F_OK) != 0;
        MPI_Allreduce(MPI_IN_PLACE, &go_on, 1, MPI_INT, MPI_LAND, MPI_COMM_WORLD);
    }
    return finish();
}
