// One rank exits with the code NUMBER in mid-run.
#include <unistd.h>

#include "support.h"

int main(int argc, char** argv) {
    const struct Arguments arguments = parse_arguments(argc, argv);
    start();
    if (arguments.is_chosen) {
        sleep_for(SETTLING_SECONDS);
        _exit((int)arguments.number);
    }
    return finish();
}
