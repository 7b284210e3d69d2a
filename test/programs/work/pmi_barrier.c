// Speaks PMI-1 by itself, so it can be linked statically. The rank given as the argument skips the barrier.
#include <stdio.h>
#include <stdlib.h>
#include <string.h>
#include <unistd.h>

static void ask(int server, const char* request) {
    char reply[256];
    if (dprintf(server, "%s\n", request) < 0 || read(server, reply, sizeof reply) <= 0) {
        exit(EXIT_FAILURE);
    }
}

int main(int argc, char** argv) {
    const char *server_text = getenv("PMI_FD"), *rank = getenv("PMI_RANK");
    if (argc != 2 || !server_text || !rank) {
        return EXIT_FAILURE;
    }
    const int server = (int)strtol(server_text, NULL, 10);
    ask(server, "cmd=init pmi_version=1 pmi_subversion=1");
    if (strcmp(rank, argv[1]) == 0) {
        pause();
    }
    ask(server, "cmd=barrier_in");
    ask(server, "cmd=finalize");
    return EXIT_SUCCESS;
}
