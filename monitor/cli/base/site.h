// The site's settings, found as Slurm finds them.
#pragma once

#include <string>
#include <vector>

#include "settings/plugstack.h"

namespace pmix_watch::cli {

struct Site : PluginLines {
    std::string plugstack;  // the path of plugstack.conf; empty if Slurm's configuration is not here
    Policy policy;
};

Site find_site();
Site find_site_without_policy();

// Each is the same on two hosts that have the same settings, whatever their comments and spacing.
std::string digest_of_line(const Site& site);
std::string digest_of_policy(const Site& site);

bool has_hook(const Site& site);
// A hook or its user that this host lacks. Empty if there is none.
std::string hook_problem(const Site& site);

// Why Slurm on this host cannot load the plugin, or empty if nothing seems to stand in its way.
std::string plugin_problem(const Site& site);

}  // namespace pmix_watch::cli
