#pragma once

#include "../unit/steps.h"
#include "target.h"

namespace pmix_watch {

// Puts a view through all that a monitor does with one.
void judge_in_every_way(View step);

std::vector<Fact> sample_facts();
std::vector<View> sample_views();

}  // namespace pmix_watch
