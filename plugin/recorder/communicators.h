// Gives each communicator an id that all its members arrive at without a message: a hash of its parent's id,
// of how many were made from that parent before, and of its first member. Whatever does not descend from
// MPI_COMM_WORLD in that way, as an intercommunicator does not, is not followed.
#pragma once

#include "mpi_abi.h"
#include "threads.h"

namespace pmix_watch::recorder {

// By the index of the communicator in the recording; 0 for a free place. MPI_COMM_WORLD has the first.
inline Word communicator_handles[recording::most_communicators];
// Where a handle was last found.
inline uint8_t communicator_hints[256];

inline Word handle_of_file(Word file) {
    return file | Word{1} << 63;
}

inline size_t hash_to_byte(Word handle) {
    return handle * 0x9e3779b97f4a7c15 >> 56;
}

recording::Communicator* search_communicator(Word handle);

// Null if it is not followed.
inline recording::Communicator* find_communicator(Word handle) {
    const size_t hint = communicator_hints[hash_to_byte(handle)];
    if (communicator_handles[hint] != handle) [[unlikely]]
        return search_communicator(handle);
    return &shared->communicators[hint];
}

void follow_world();
// After a call of this type has made `handle` from `parent`. Either may be null.
void follow_communicator(recording::CallIndex type, const recording::Communicator* parent, Word handle,
                         int tag = 0);
void forget_communicator(Word handle);
// Forgetting in two steps: no handle leads to it after the first, and it leaves the recording with the
// second.
void retire_handle(const recording::Communicator& communicator);
void free_place(recording::Communicator& communicator);
void name_communicator(Word handle, const char* name);

}  // namespace pmix_watch::recorder
