// One rank sleeps instead of entering a collective, and reports each SIGUSR1.
#include <signal.h>
#include <unistd.h>

#include "support.h"

static void report(int number) {
    static const char line[] = "checkpoint written\n";
    if (write(STDOUT_FILENO, line, sizeof line - 1) < 0) {
        _exit(number);
    }
}

int main(int argc, char** argv) {
    const struct Arguments arguments = parse_arguments(argc, argv);
    require(signal(SIGUSR1, arguments.is_chosen ? report : SIG_IGN) != SIG_ERR, "signal");
    start();
    if (arguments.is_chosen) {
        wait_for_licence();
    }
    return finish();
}
