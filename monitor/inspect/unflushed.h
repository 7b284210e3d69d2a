#pragma once

#include <string>

namespace pmix_watch::worker {

// What a stream of a process holds for one of its descriptors.
struct Unflushed {
    static constexpr size_t most_bytes = 1 << 20;

    int descriptor = -1;
    std::string bytes;
};

}  // namespace pmix_watch::worker
