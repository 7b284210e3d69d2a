// One rank blocks as TEXT says, and the rest wait for it. "lock" has MPI itself wait for the lock on "data".
#include <arpa/inet.h>
#include <fcntl.h>
#include <mpi.h>
#include <poll.h>
#include <stdio.h>
#include <string.h>
#include <sys/stat.h>
#include <unistd.h>

#include "support.h"

// Nobody accepts the call, so nothing ever comes over it.
static int silent_connection(void) {
    const struct sockaddr_in address = {AF_INET, htons(27000), {htonl(INADDR_LOOPBACK)}, {0}};
    const int server = socket(AF_INET, SOCK_STREAM, 0), client = socket(AF_INET, SOCK_STREAM, 0);
    require(bind(server, (const struct sockaddr*)&address, sizeof address) == 0 && listen(server, 1) == 0 &&
                connect(client, (const struct sockaddr*)&address, sizeof address) == 0,
            "connect");
    return client;
}

static void write_atomically(void) {
    MPI_File file = MPI_FILE_NULL;
    const int values[] = {1, 2};
    require(MPI_File_open(MPI_COMM_SELF, "data", MPI_MODE_RDWR, MPI_INFO_NULL, &file) == MPI_SUCCESS, "open");
    MPI_File_set_atomicity(file, 1);
    MPI_File_write(file, values, 2, MPI_INT, MPI_STATUS_IGNORE);
    MPI_File_close(&file);
}

static void block(const char* how) {
    char byte = 0;
    int ends[2];
    if (strcmp(how, "input") == 0) {
        require(pipe(ends) == 0 && dup2(ends[0], 0) == 0 && read(0, &byte, 1) == 1, how);
    } else if (strcmp(how, "fifo") == 0) {
        require(mkfifo("forcing.nc", 0600) == 0 && open("forcing.nc", O_RDONLY) >= 0, how);
    } else if (strcmp(how, "socket") == 0) {
        require(read(silent_connection(), &byte, 1) == 1, how);
    } else if (strcmp(how, "poll") == 0) {
        require(poll(&(struct pollfd){silent_connection(), POLLIN, 0}, 1, -1) == 1, how);
    } else if (strcmp(how, "lock") == 0) {
        write_atomically();
    } else {
        for (int line = 0; line < 200000; ++line) {
            printf("%099d\n", line);
        }
    }
}

int main(int argc, char** argv) {
    const struct Arguments arguments = parse_arguments(argc, argv);
    start();
    if (arguments.is_chosen) {
        block(arguments.text);
    }
    return finish();
}
