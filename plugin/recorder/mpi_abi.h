// What differs between the two binary interfaces that the recorder knows: Open MPI's, and MPICH's, which
// Intel MPI shares. No MPI header is needed.
#pragma once

#include <cstdint>

#include "loaded_object.h"

namespace pmix_watch::recorder {

using Word = uint64_t;  // any argument, as its register or stack slot holds it

struct Abi {
    Word handle_mask;  // a communicator or request is a pointer in Open MPI and an int in MPICH
    Word world;
    Word no_communicator;
    Word no_request;
    int32_t any_source;
    int32_t no_process;

    // All of these are local: the recorder sends no message.
    int (*query_thread)(int*);
    int (*comm_rank)(Word, int*);
    int (*comm_size)(Word, int*);
    int (*comm_group)(Word, Word*);
    int (*translate_ranks)(Word, int, const int*, Word, int*);
    int (*group_free)(Word*);

    // Element `index` of an array of communicators or requests.
    Word handle_at(Word array, size_t index = 0) const {
        if (handle_mask == UINT32_MAX) return reinterpret_cast<const uint32_t*>(array)[index];
        return reinterpret_cast<const Word*>(array)[index];
    }
};

inline Abi abi;
inline constexpr int thread_multiple = 3;

// Fills in `abi`. False for an MPI that it does not know.
bool learn_abi(const LoadedObject& mpi);

}  // namespace pmix_watch::recorder
