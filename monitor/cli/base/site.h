// The site's settings, found as Slurm finds them.
#pragma once

#include <string>
#include <vector>

#include "settings/settings.h"

namespace pmix_watch::cli {

struct Site {
    std::string plugstack;  // the path of plugstack.conf; empty if Slurm's configuration is not here
    std::vector<std::string> plugins;  // the path on each line that names the plugin; one is right
    Settings settings;
    Policy policy;
    std::vector<std::string> errors;
};

Site find_site();
Site find_site_without_policy();

// A hook or its user that this host lacks. Empty if there is none.
std::string hook_problem(const Site& site);

// Why Slurm on this host cannot load the plugin, or empty if nothing seems to stand in its way.
std::string plugin_problem(const Site& site);

}  // namespace pmix_watch::cli
