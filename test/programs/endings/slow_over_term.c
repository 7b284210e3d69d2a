// Nothing but allreduces. At SIGTERM one rank dies, and the others take NUMBER seconds to clean up.
#include <mpi.h>
#include <signal.h>
#include <unistd.h>

#include "support.h"

static unsigned seconds;

static void clean_up(int signal) {
    (void)signal;
    sleep(seconds);
    _exit(write(STDOUT_FILENO, "cleaned up\n", 11) < 0);
}

int main(int argc, char** argv) {
    const struct Arguments arguments = parse_arguments(argc, argv);
    seconds = (unsigned)arguments.number;
    require(arguments.is_chosen || signal(SIGTERM, clean_up) != SIG_ERR, "signal");
    start();
    for (int sum = 0;; usleep(10000)) MPI_Allreduce(MPI_IN_PLACE, &sum, 1, MPI_INT, MPI_SUM, MPI_COMM_WORLD);
}
