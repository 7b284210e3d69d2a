// One rank aborts in the directory TEXT, and dumps NUMBER MiB of core there.
#include <signal.h>
#include <stdlib.h>
#include <string.h>
#include <sys/mman.h>
#include <sys/resource.h>
#include <unistd.h>

#include "support.h"

int main(int argc, char** argv) {
    const struct Arguments arguments = parse_arguments(argc, argv);
    start();
    if (arguments.is_chosen) {
        const size_t size = (size_t)arguments.number << 20U;
        char* data = mmap(NULL, size, PROT_READ | PROT_WRITE, MAP_PRIVATE | MAP_ANONYMOUS, -1, 0);
        require(data != MAP_FAILED, "mmap");
        memset(data, 1, size);
        const struct rlimit limit = {size, size};
        require(setrlimit(RLIMIT_CORE, &limit) == 0, "setrlimit");
        require(chdir(arguments.text) == 0, "chdir");
        require(signal(SIGABRT, SIG_DFL) != SIG_ERR, "signal");
        abort();
    }
    return finish();
}
