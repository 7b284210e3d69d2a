// For LD_PRELOAD: a library that holds MPI's entry points and stands in for the allocator, as MVAPICH2's
// does.
#include <dlfcn.h>
#include <stddef.h>

// NOLINTBEGIN(readability-identifier-naming,bugprone-reserved-identifier)
void* __libc_malloc(size_t size);

int PMPI_Init(int* argc, char*** argv) {
    return ((__typeof__(PMPI_Init)*)dlsym(RTLD_NEXT, "PMPI_Init"))(argc, argv);
}
// NOLINTEND(readability-identifier-naming,bugprone-reserved-identifier)

__attribute__((noinline)) static void* search_heap(size_t size) {
    for (volatile int bin = 0; bin < 200; ++bin) {
    }
    return __libc_malloc(size);
}

void* malloc(size_t size) {
    return search_heap(size);
}
