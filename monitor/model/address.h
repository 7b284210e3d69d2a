#pragma once

#include "base/codec.h"

namespace pmix_watch {

// Where a monitor listens. `launch` tells apart the launches of one script, and is 0 for the step's own.
struct Address {
    std::string node;
    uint32_t job = 0;
    uint32_t step = 0;
    uint32_t launch = 0;

    auto operator<=>(const Address&) const = default;
    PW_FIELDS(node, job, step, launch)
};

}  // namespace pmix_watch
