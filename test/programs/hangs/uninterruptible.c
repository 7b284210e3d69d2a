// One rank is in state D until the file "stop" exists: a parent waits in it for the child of a vfork.
#include <sched.h>
#include <signal.h>
#include <unistd.h>

#include "support.h"

static int wait_for_file(void* path) {
    while (access(path, F_OK) != 0) {
        sleep_for(0.5);
    }
    return 0;
}

int main(int argc, char** argv) {
    static char stack[1 << 16];
    const struct Arguments arguments = parse_arguments(argc, argv);
    start();
    if (arguments.is_chosen) {
        require(clone(wait_for_file, stack + sizeof stack, CLONE_VFORK | SIGCHLD, "stop") > 0, "clone");
    }
    return finish();
}
