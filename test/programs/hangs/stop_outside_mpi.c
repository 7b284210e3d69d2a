// One rank gets SIGSTOP between two MPI calls.
#include <signal.h>

#include "support.h"

int main(int argc, char** argv) {
    const struct Arguments arguments = parse_arguments(argc, argv);
    start();
    if (arguments.is_chosen) {
        require(raise(SIGSTOP) == 0, "raise");
    }
    return finish();
}
