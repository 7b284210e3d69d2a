// The chosen rank calls a barrier from code that it has made itself, where the rest call an allreduce.
#include <mpi.h>
#include <string.h>
#include <sys/mman.h>

#include "support.h"

// Each keeps a frame, and calls its second argument with its first.
#ifdef __x86_64__
static const unsigned char code[] = {0x50, 0xff, 0xd6, 0x59, 0xc3};
#else
static const unsigned code[] = {0xa9bf7bfd, 0xd63f0020, 0xa8c17bfd, 0xd65f03c0};
#endif

int main(int argc, char** argv) {
    const struct Arguments arguments = parse_arguments(argc, argv);
    char* page = mmap(NULL, 4096, PROT_READ | PROT_WRITE | PROT_EXEC, MAP_PRIVATE | MAP_ANONYMOUS, -1, 0);
    require(page != MAP_FAILED, "mmap");
    int (*generated)(MPI_Comm, int (*)(MPI_Comm)) = memcpy(page + 64, code, sizeof code);
    __builtin___clear_cache(page, page + 4096);
    start();
    if (arguments.is_chosen) generated(MPI_COMM_WORLD, MPI_Barrier);
    return finish();
}
