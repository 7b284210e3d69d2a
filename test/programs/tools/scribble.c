// Iterates for some seconds while one rank writes random bytes all over its flight recorder's memory.
#include <mpi.h>
#include <stdio.h>
#include <stdlib.h>
#include <string.h>

#include "support.h"

static size_t find_recording(unsigned char** start) {
    FILE* maps = fopen("/proc/self/maps", "r");
    unsigned char* end = NULL;
    for (char line[4096]; end == NULL && fgets(line, sizeof line, maps) != NULL;) {
        if (strstr(line, "pmix-watch-recording") != NULL) sscanf(line, "%p-%p", (void**)start, (void**)&end);
    }
    fclose(maps);
    require(end != NULL, "finding the recording");
    return end - *start;
}

int main(int argc, char** argv) {
    const struct Arguments arguments = parse_arguments(argc, argv);
    start();
    unsigned char* recording = NULL;
    const size_t size = find_recording(&recording);
    const double end = now() + arguments.number;
    for (int goes_on = 1; goes_on; sleep_for(0.01)) {
        for (size_t count = 0; arguments.is_chosen && count < size / 8; ++count) {
            recording[random() % size] = (unsigned char)random();
        }
        MPI_Request request = MPI_REQUEST_NULL;
        goes_on = now() < end;
        MPI_Iallreduce(MPI_IN_PLACE, &goes_on, 1, MPI_INT, MPI_MIN, MPI_COMM_WORLD, &request);
        MPI_Wait(&request, MPI_STATUS_IGNORE);
    }
    return finish();
}
