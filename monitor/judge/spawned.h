#pragma once

#include "model/view.h"

namespace pmix_watch {

// Nodes tell spawned ranks apart by numbers far above the others. This makes them follow on from the first
// ranks instead, and notes which they are.
void number_spawned_ranks(View& step);

// That, and account_for_unseen_ranks(): what every view of a whole launch needs before it is judged.
void settle_ranks(View& step);

}  // namespace pmix_watch
