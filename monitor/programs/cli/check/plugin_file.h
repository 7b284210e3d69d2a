#pragma once

#include <string>

#include "programs/cli/base/site.h"

namespace pmix_watch::cli {

// Why Slurm on this host cannot load the plugin, or empty if nothing seems to stand in its way.
std::string plugin_problem(const Site& site);

}  // namespace pmix_watch::cli
