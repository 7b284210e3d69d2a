// For LD_PRELOAD: a library with a thread of its own that sleeps on a timer, as NCCL and ROCm have.
#include <poll.h>
#include <pthread.h>
#include <stddef.h>

static void* serve(void* unused) {
    pthread_setname_np(pthread_self(), "proxy");
    while (poll(NULL, 0, 500) <= 0) {
    }
    return unused;
}

__attribute__((constructor)) static void start_thread(void) {
    pthread_t thread = 0;
    pthread_create(&thread, NULL, serve, NULL);
}
