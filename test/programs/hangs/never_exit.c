// All ranks finalize, and one never exits.
#include "support.h"

int main(int argc, char** argv) {
    const struct Arguments arguments = parse_arguments(argc, argv);
    start();
    finish();
    if (arguments.is_chosen) {
        wait_for_licence();
    }
    return 0;
}
