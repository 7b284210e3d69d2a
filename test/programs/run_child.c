// One rank waits for the shell command TEXT while the rest wait for it.
#include <spawn.h>
#include <sys/wait.h>
#include <unistd.h>

#include "support.h"

static void run(const char* command) {
    char* const words[] = {"sh", "-c", (char*)command, NULL};
    pid_t child = 0;
    require(posix_spawnp(&child, "sh", NULL, NULL, words, environ) == 0, "posix_spawnp");
    require(waitpid(child, NULL, 0) == child, "waitpid");
}

int main(int argc, char** argv) {
    const struct Arguments arguments = parse_arguments(argc, argv);
    start();
    if (arguments.is_chosen) {
        run(arguments.text);
    }
    return finish();
}
