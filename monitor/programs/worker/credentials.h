#pragma once

#include "wire/requests.h"

namespace pmix_watch::worker {

// Gives up root for good. On failure the worker must serve nothing else.
Outcome become(const Become& request);

Outcome failure(std::string_view what);  // with errno's text

}  // namespace pmix_watch::worker
