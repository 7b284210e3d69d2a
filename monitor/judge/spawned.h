#pragma once

#include "model/view.h"

namespace pmix_watch {

// Nodes tell spawned ranks apart by numbers far above the others. This makes them follow on from the first
// ranks instead, and notes which they are.
void number_spawned_ranks(View& step);

// Under mpirun a rank can come and go between two looks. Lists such ranks as gone, if some node vouches for
// it.
void account_for_unseen_ranks(View& step);

// Both of those: what every view of a whole launch needs before it is judged.
void settle_ranks(View& step);

}  // namespace pmix_watch
