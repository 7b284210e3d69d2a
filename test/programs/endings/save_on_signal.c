// One rank saves a checkpoint of 100 lines, and waits for the file "go" while the rest wait for it. All have
// printed 200 lines that are not flushed. At SIGTERM or SIGUSR2 that rank saves again over the same file,
// which takes NUMBER seconds. Then all exit with the code TEXT, if there is one; "ignore" ignores both
// signals.
#include <fcntl.h>
#include <mpi.h>
#include <signal.h>
#include <stdio.h>
#include <stdlib.h>
#include <string.h>
#include <time.h>
#include <unistd.h>

#include "support.h"

static struct Arguments arguments;
static int exit_code;

// NOLINTBEGIN(bugprone-signal-handler,cert-sig30-c): POSIX allows these
static void save(double seconds) {
    static char line[1024];
    memset(line, '.', sizeof line - 1);
    line[sizeof line - 1] = '\n';
    const int file = creat("checkpoint", 0644);
    for (int count = 0; count < 100 && write(file, line, sizeof line) > 0; ++count)
        nanosleep(&(struct timespec){.tv_nsec = (long)(seconds * 1e7)}, NULL);
    close(file);
}

static void on_signal(int signal) {
    (void)signal;
    if (arguments.is_chosen) {
        close(creat("handler_started", 0644));
        save(arguments.number);
    }
    if (exit_code >= 0) _exit(exit_code);
}
// NOLINTEND(bugprone-signal-handler,cert-sig30-c)

int main(int argc, char** argv) {
    static char buffer[1 << 16];
    arguments = parse_arguments(argc, argv);
    const bool ignores = strcmp(arguments.text, "ignore") == 0;
    exit_code = ignores || arguments.text[0] == '\0' ? -1 : (int)strtol(arguments.text, NULL, 10);
    if (arguments.is_chosen) save(0);
    require(signal(SIGTERM, ignores ? SIG_IGN : on_signal) != SIG_ERR &&
                signal(SIGUSR2, ignores ? SIG_IGN : on_signal) != SIG_ERR,
            "signal");
    start();
    require(setvbuf(stdout, buffer, _IOFBF, sizeof buffer) == 0, "setvbuf");
    // After earlier output, glibc would write the first few bytes at once.
    require(putchar('\n') != EOF && fflush(stdout) == 0, "fflush");
    for (int line = 0; line < 200; ++line) printf("line %d of rank %d\n", line, world_rank());
    while (arguments.is_chosen && access("go", F_OK) != 0) usleep(100000);
    for (int go_on = 1; go_on; usleep(10000)) {
        go_on = access("stop", F_OK) != 0;
        MPI_Allreduce(MPI_IN_PLACE, &go_on, 1, MPI_INT, MPI_LAND, MPI_COMM_WORLD);
    }
    return finish();
}
