#pragma once

#include "worker/protocol.h"

namespace pmix_watch::worker {

// Gives up root for good. On failure the worker must serve nothing else.
Outcome become(const Become& request);

// The number, where the user has no name that would do for a folder.
std::string user_name(uid_t uid);

Outcome failure(std::string_view what);  // with errno's text

}  // namespace pmix_watch::worker
