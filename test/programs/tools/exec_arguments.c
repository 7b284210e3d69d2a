// Runs its arguments in its own place.
#include <stdlib.h>
#include <unistd.h>

int main(int argc, char** argv) {
    if (argc > 1) execv(argv[1], argv + 1);
    return EXIT_FAILURE;
}
