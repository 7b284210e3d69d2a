// Writes a port's name to the file "port", and waits in MPI_Comm_accept for one client.
#include <fcntl.h>
#include <mpi.h>
#include <unistd.h>

#include "support.h"

int main(void) {
    start();
    char port[MPI_MAX_PORT_NAME] = "";
    if (world_rank() == 0) {
        MPI_Open_port(MPI_INFO_NULL, port);
        const int file = creat("port", 0600);
        require(write(file, port, sizeof port) == sizeof port, "write");
        close(file);
    }
    MPI_Comm client = MPI_COMM_NULL;
    MPI_Comm_accept(port, MPI_INFO_NULL, 0, MPI_COMM_WORLD, &client);
    MPI_Comm_disconnect(&client);
    return finish();
}
