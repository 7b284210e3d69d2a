// One rank computes for NUMBER seconds while the rest wait.
#include "support.h"

int main(int argc, char** argv) {
    const struct Arguments arguments = parse_arguments(argc, argv);
    start();
    if (arguments.is_chosen) {
        compute_for(arguments.number);
    }
    return finish();
}
