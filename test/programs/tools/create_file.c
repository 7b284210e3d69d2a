// One rank creates the file TEXT while the rest wait.
#include <fcntl.h>

#include "support.h"

int main(int argc, char** argv) {
    const struct Arguments arguments = parse_arguments(argc, argv);
    start();
    if (arguments.is_chosen) {
        require(creat(arguments.text, 0600) >= 0, "creat");
    }
    return finish();
}
