// One rank dies of the signal NUMBER in mid-run, past any handler of the MPI library.
#include <signal.h>

#include "support.h"

int main(int argc, char** argv) {
    const struct Arguments arguments = parse_arguments(argc, argv);
    start();
    if (arguments.is_chosen) {
        sleep_for(SETTLING_SECONDS);
        const int number = (int)arguments.number;
        require(number == SIGKILL || signal(number, SIG_DFL) != SIG_ERR, "signal");
        require(raise(number) == 0, "raise");
    }
    return finish();
}
