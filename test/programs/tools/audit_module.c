// The loader runs this wherever it opens a program that names it. Each run adds a line to the file RUNS.
#include <fcntl.h>
#include <link.h>
#include <unistd.h>

#ifndef RUNS
#define RUNS "runs"
#endif

unsigned la_version(unsigned version) {
    const int file = open(RUNS, O_WRONLY | O_CREAT | O_APPEND, 0600);
    if (write(file, "run\n", 4) < 0) _exit(1);
    close(file);
    return version;
}
