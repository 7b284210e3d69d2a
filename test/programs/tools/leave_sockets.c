// Leaves as many sockets as the argument says in TIME_WAIT on loopback, where they stay for a minute.
#include <arpa/inet.h>
#include <stdlib.h>
#include <unistd.h>

int main(int argc, char** argv) {
    struct sockaddr_in server = {.sin_family = AF_INET};
    socklen_t size = sizeof server;
    const int listener = socket(AF_INET, SOCK_STREAM, 0);
    if (argc != 2 || listen(listener, 1) != 0 ||
        getsockname(listener, (struct sockaddr*)&server, &size) != 0) {
        return EXIT_FAILURE;
    }
    for (long left = strtol(argv[1], NULL, 10); left > 0; --left) {
        // One address has too few ports.
        server.sin_addr.s_addr = htonl(INADDR_LOOPBACK + left);
        const int client = socket(AF_INET, SOCK_STREAM, 0);
        if (connect(client, (struct sockaddr*)&server, size) != 0) {
            return EXIT_FAILURE;
        }
        const int accepted = accept(listener, NULL, NULL);
        close(client);
        close(accepted);
    }
    return EXIT_SUCCESS;
}
