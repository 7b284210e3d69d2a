// Connects to the port that the file "port" names.
#include <fcntl.h>
#include <mpi.h>
#include <unistd.h>

#include "support.h"

int main(void) {
    start();
    char port[MPI_MAX_PORT_NAME] = "";
    const int file = open("port", O_RDONLY | O_CLOEXEC);
    require(read(file, port, sizeof port) == sizeof port, "read");
    close(file);
    MPI_Comm server = MPI_COMM_NULL;
    MPI_Comm_connect(port, MPI_INFO_NULL, 0, MPI_COMM_WORLD, &server);
    MPI_Comm_disconnect(&server);
    return finish();
}
