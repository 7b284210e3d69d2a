// Every rank spends NUMBER seconds outside MPI, as TEXT says: "compute" like a Monte Carlo code, or
// "sleep" like one that waits for its GPU.
#include <string.h>

#include "support.h"

int main(int argc, char** argv) {
    const struct Arguments arguments = parse_arguments(argc, argv);
    start();
    (strcmp(arguments.text, "compute") == 0 ? compute_for : sleep_for)(arguments.number);
    return finish();
}
