// The pending requests, in a hash table whose buckets each fill one cache line.
#pragma once

#include "communicators.h"

namespace pmix_watch::recorder {

using Place = uint16_t;
inline constexpr Place nowhere = recording::most_requests;
inline constexpr size_t bucket_size = 8;
static_assert(256 * bucket_size == recording::most_requests);

inline Place find_request(Word handle) {
    const size_t first = hash_to_byte(handle) * bucket_size;
    if (shared->handles[first] == handle) [[likely]]
        return static_cast<Place>(first);
    for (size_t place = first + 1; place < first + bucket_size; ++place)
        if (shared->handles[place] == handle) return static_cast<Place>(place);
    return nowhere;
}

inline bool claim(uint64_t& place, Word handle) {
    if (threads_share_mpi) return __sync_bool_compare_and_swap(&place, 0, handle);
    place = handle;
    return true;
}

// A handle that is there already is taken over: MPIs return one and the same for all sends that finish at
// once.
inline recording::Request* add_request(Word handle) {
    const size_t first = hash_to_byte(handle) * bucket_size;
    for (size_t place = first; place < first + bucket_size; ++place)
        if (uint64_t& held = shared->handles[place]; held == handle || (held == 0 && claim(held, handle)))
            return &shared->requests[place];
    note_incomplete();
    return nullptr;
}

// Notes that the thread waits or polls for the request. `nowhere` if it cannot complete or is not followed.
inline Place await_request(Word handle, uint64_t stamp) {
    if (handle == abi.no_request) return nowhere;
    const Place place = find_request(handle);
    if (place == nowhere) {
        writer.thread->blind = stamp;
        return nowhere;
    }
    if (shared->requests[place].state == recording::Request::inactive) return nowhere;
    shared->requests[place].state = stamp;
    return place;
}

// Another thread may have been given the same handle since MPI freed it. The stamp is then gone.
inline bool complete_request(Place place, uint64_t stamp, Word handle_now) {
    if (place == nowhere || shared->requests[place].state != stamp) return false;
    shared->requests[place].state = recording::Request::inactive;
    // A persistent request keeps its handle.
    if (handle_now == abi.no_request) __atomic_store_n(&shared->handles[place], 0, __ATOMIC_RELEASE);
    return true;
}

}  // namespace pmix_watch::recorder
