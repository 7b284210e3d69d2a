// Each thread writes its own part of the recording, so a call takes no lock.
#pragma once

#include "pmix_watch/recording.h"

namespace pmix_watch::recorder {

inline recording::Recording* shared = nullptr;
inline bool threads_share_mpi = false;

inline void note_incomplete() {
    shared->pulse.header.incomplete = 1;
}

struct Writer {
    recording::Thread* thread = nullptr;
    recording::History* history = nullptr;
    size_t index = 0;
    uintptr_t outer_frame = 1;  // of the wrapper that the thread is in; 0 only if it is ready for a call

    uint64_t stamp() const { return recording::stamp_of(index, thread->events); }

    // Fill this in, then enter().
    recording::Call& next_call() const {
        return history->calls[(thread->events + 1) / 2 % recording::calls_kept];
    }
    // The count is already odd if the thread left its last call by longjmp or an exception.
    void enter() const { __atomic_store_n(&thread->events, (thread->events + 1) | 1, __ATOMIC_RELEASE); }
    void leave() const { __atomic_store_n(&thread->events, thread->events + 1, __ATOMIC_RELEASE); }

    void note_poll(recording::CallIndex type, uint64_t now) const {
        ++thread->polls;
        thread->polled = now;
        thread->poll_type = type;
    }
};

[[gnu::tls_model("initial-exec")]] inline constinit thread_local Writer writer{};

bool prepare_threads();
// For a thread that is not ready. If this call is not within another, it is made ready.
bool is_nested(uintptr_t frame);

}  // namespace pmix_watch::recorder
