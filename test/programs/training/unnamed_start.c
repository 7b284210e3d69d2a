// Starts every thread of C++ in a function without a name, as a stub library of pip's PyTorch does.
#include <dlfcn.h>
#include <pthread.h>
#include <stdlib.h>

struct Start {
    void* (*function)(void*);
    void* argument;
};

static void* begin(void* given) {
    const struct Start start = *(struct Start*)given;
    free(given);
    void* volatile result = start.function(start.argument);
    return result;
}

// NOLINTNEXTLINE(readability-inconsistent-declaration-parameter-name)
int pthread_create(pthread_t* thread, const pthread_attr_t* how, void* (*function)(void*), void* argument) {
    int (*create)(pthread_t*, const pthread_attr_t*, void* (*)(void*), void*) =
        dlsym(RTLD_NEXT, "pthread_create");
    struct Start* start = malloc(sizeof *start);
    *start = (struct Start){function, argument};
    return create(thread, how, begin, start);
}
