#pragma once

#include "base/unique_fd.h"
#include "wire/recording_requests.h"

namespace pmix_watch::worker {

// The recordings of a node's ranks. They are copied rather than mapped, so nothing changes under the reader.
class Recordings {
public:
    bool add(const AddRecording& request, const UniqueFd& handle);
    std::map<Rank, Pulse> pulses() const;
    std::optional<Reading> read(Rank rank) const;

private:
    std::map<Rank, UniqueFd> files_;
};

}  // namespace pmix_watch::worker
