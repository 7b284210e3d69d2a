// One rank reads from a terminal, which stands in for a device and answers after NUMBER seconds.
#include <fcntl.h>
#include <stdlib.h>
#include <unistd.h>

#include "support.h"

int main(int argc, char** argv) {
    const struct Arguments arguments = parse_arguments(argc, argv);
    const int other_end = posix_openpt(O_RDWR | O_NOCTTY);
    require(unlockpt(other_end) == 0, "unlockpt");
    const int device = open(ptsname(other_end), O_RDWR | O_NOCTTY);
    if (arguments.is_chosen && fork() == 0) {
        sleep_for(arguments.number);
        _exit(write(other_end, "\n", 1) != 1);
    }
    start();
    char answer = 0;
    require(!arguments.is_chosen || read(device, &answer, 1) == 1, "read");
    return finish();
}
