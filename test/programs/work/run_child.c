// One rank waits for the shell command TEXT while the rest wait for it. If it fails, a NUMBER is the rank's
// exit code.
#include <spawn.h>
#include <sys/wait.h>
#include <unistd.h>

#include "support.h"

static bool succeeds(const char* command) {
    char* const words[] = {"sh", "-c", (char*)command, NULL};
    pid_t child = 0;
    require(posix_spawnp(&child, "sh", NULL, NULL, words, environ) == 0, "posix_spawnp");
    int status = 0;
    require(waitpid(child, &status, 0) == child, "waitpid");
    return status == 0;
}

int main(int argc, char** argv) {
    const struct Arguments arguments = parse_arguments(argc, argv);
    start();
    if (arguments.is_chosen && !succeeds(arguments.text) && arguments.number != 0) {
        _exit((int)arguments.number);
    }
    return finish();
}
