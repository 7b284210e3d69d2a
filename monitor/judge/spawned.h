#pragma once

#include "model/view.h"

namespace pmix_watch {

// Nodes tell spawned ranks apart by numbers far above the others. This makes them follow on from the first
// ranks instead, and notes which they are.
void number_spawned_ranks(View& step);

}  // namespace pmix_watch
