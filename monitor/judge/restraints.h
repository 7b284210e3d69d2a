// All that holds a kill back: what the nodes have raised, and what only the whole view shows.
#pragma once

#include <vector>

#include "model/view.h"

namespace pmix_watch {

using Restraints = std::vector<fact::Restraint>;
using Effect = fact::Restraint::Effect;

// A rank that dialled its group's store before it was there pauses ever longer between its tries.
inline constexpr Millis time_to_dial_again = std::chrono::minutes(2);

Restraints restraints_on(const View& step);  // none that is void, and each with its nodes filled in
// What has switched kills off, such as "kills=off". Empty if nothing has.
std::string what_bars_kills(const View& step);
std::vector<std::string> doubts_about(const View& step);
bool is_call_missing(const View& step);  // so that another thread could make it

}  // namespace pmix_watch
