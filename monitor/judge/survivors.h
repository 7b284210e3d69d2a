// What has come of a kill.
#pragma once

#include <optional>
#include <string>

#include "model/verdict.h"
#include "model/view.h"

namespace pmix_watch {

// The finding kill_failed, if ranks still live. `error` is that of the last try, if it had one.
std::optional<Finding> failed_kill(const View& step, Millis since_kill, const std::string& error);

// For a launch that has ended after a kill that failed at first: whether its ranks were seen to die.
bool kill_took(const View& step);

}  // namespace pmix_watch
