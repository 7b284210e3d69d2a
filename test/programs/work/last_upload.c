// One rank sleeps for NUMBER seconds after all have finalized.
#include "support.h"

int main(int argc, char** argv) {
    const struct Arguments arguments = parse_arguments(argc, argv);
    start();
    const int status = finish();
    if (arguments.is_chosen) sleep_for(arguments.number);
    return status;
}
