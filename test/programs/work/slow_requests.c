// For LD_PRELOAD. Computes before each request to the PMI server, as a library that MPI uses may.
#include <stdlib.h>
#include <sys/syscall.h>
#include <time.h>
#include <unistd.h>

// NOLINTNEXTLINE(readability-inconsistent-declaration-parameter-name): libc's names are reserved.
ssize_t write(int fd, const void* bytes, size_t size) {
    const char* pmi_fd = getenv("PMI_FD");
    if (pmi_fd && fd == strtol(pmi_fd, NULL, 10)) {
        for (const clock_t end = clock() + CLOCKS_PER_SEC / 10; clock() < end;) {
        }
    }
    return syscall(SYS_write, fd, bytes, size);
}
