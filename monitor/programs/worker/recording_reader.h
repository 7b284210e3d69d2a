// Makes sense of a copy of a rank's recording, in which any byte may be wrong.
#pragma once

#include "pmix_watch/recording.h"
#include "wire/recording_requests.h"

namespace pmix_watch::worker {

Pulse pulse_of(const recording::Pulse& pulse, Rank rank);
std::optional<Reading> reading_of(const recording::Recording& recording, Rank rank);

}  // namespace pmix_watch::worker
