#include "threads.h"

#include <pthread.h>

#include <atomic>

namespace pmix_watch::recorder {
namespace {

// Threads that find no place of their own share the last one.
constexpr size_t overflow = recording::most_threads - 1;

std::atomic<bool> taken[overflow];
pthread_key_t exit_key;

void on_thread_exit(void* place) {
    if (writer.thread->events % 2 != 0) writer.leave();
    writer.thread->polled = 0;
    writer = {};
    static_cast<std::atomic<bool>*>(place)->store(false);
}

void enrol_thread() {
    size_t index = 0;
    while (index < overflow && taken[index].exchange(true)) ++index;
    writer = {&shared->pulse.threads[index], &shared->histories[index], index, 0};
    if (index == overflow)
        note_incomplete();
    else
        pthread_setspecific(exit_key, &taken[index]);
}

}  // namespace

bool prepare_threads() {
    return pthread_key_create(&exit_key, on_thread_exit) == 0;
}

bool is_nested(uintptr_t frame) {
    if (writer.thread == nullptr) {
        enrol_thread();
    } else if (frame < writer.outer_frame) {
        ++writer.thread->nested;
        return true;
    } else {
        // No deeper than the outer call, so that was left by a jump.
        writer.outer_frame = 0;
        note_incomplete();
    }
    return false;
}

}  // namespace pmix_watch::recorder
