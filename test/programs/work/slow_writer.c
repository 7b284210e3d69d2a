// One rank writes a file slowly, for NUMBER seconds, while the rest wait.
#include <fcntl.h>
#include <unistd.h>

#include "support.h"

static void write_slowly(double seconds) {
    static const char block[1U << 15U];
    const int file = creat("checkpoint", 0600);
    require(file >= 0, "creat");
    const double end = now() + seconds;
    while (now() < end) {
        require(write(file, block, sizeof block) == sizeof block, "write");
        sleep_for(0.2);
    }
    close(file);
}

int main(int argc, char** argv) {
    const struct Arguments arguments = parse_arguments(argc, argv);
    start();
    if (arguments.is_chosen) {
        write_slowly(arguments.number);
    }
    return finish();
}
