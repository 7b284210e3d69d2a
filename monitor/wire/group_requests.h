// The requests for what a process of a training job holds.
#pragma once

#include <sys/types.h>

#include "base/codec.h"
#include "model/facts.h"

namespace pmix_watch::worker {

struct GroupProbes {
    bool is_known = false;  // its release has the functions by which progress and waits are told
    uint64_t operation_starts = 0;
    std::vector<uint64_t> starts_beside_queue;
    uint64_t operation_is_checked = 0;
    uint64_t operation_ends = 0;
    PW_FIELDS(is_known, operation_starts, starts_beside_queue, operation_is_checked, operation_ends)
};

struct ReadOperations {
    using Reply = std::optional<fact::Unfinished>;  // the oldest
    pid_t pid = 0;
    std::vector<uint64_t> objects;
    PW_FIELDS(pid, objects)
};

struct Membership {
    std::optional<uint32_t> rank;
    fact::Rendezvous rendezvous;
    PW_FIELDS(rank, rendezvous)
};
struct ReadMembership {  // from the variables as they are now, since scripts set them
    using Reply = Membership;
    pid_t pid = 0;
    PW_FIELDS(pid)
};

}  // namespace pmix_watch::worker
