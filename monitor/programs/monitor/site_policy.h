// Applies the site's policy file to a step.
#pragma once

#include "wire/events.h"

namespace pmix_watch {

// Returns whether the step is to be watched. It may wait for slurmctld, while the plugin's events queue up.
bool apply_site_policy(StepStarted& step);

}  // namespace pmix_watch
