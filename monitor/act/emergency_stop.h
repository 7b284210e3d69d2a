// The admins' way to bar kills in steps that are already running.
#pragma once

#include <functional>

#include "model/view.h"

namespace pmix_watch {

// Reads this node's plugstack.conf as it is now. Unless that allows kills, the view gets a restraint.
void heed_emergency_stop(View view, const std::string& node, std::function<void(View)> done);

}  // namespace pmix_watch
