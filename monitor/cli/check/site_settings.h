// Whether the site's line, policy and hook are what the admin believes, on every node.
#pragma once

#include "cli/check/results.h"

namespace pmix_watch::cli {

Results judge_site(const Site& site, const Trial& trial);
std::string policy_text(const Site& site, const Trial& trial);

}  // namespace pmix_watch::cli
