// Slurm's configuration files, as far as they concern the plugin.
#pragma once

#include "settings/settings.h"

namespace pmix_watch {

// The lines of a file and of those that it includes, without comments. Both of Slurm's files work so.
std::vector<std::string> config_lines(const std::string& path);

// Where Slurm looks, given the value of PlugStackConfig.
std::string plugstack_path(const std::string& slurm_conf, std::string_view named);

struct PluginLines {
    std::vector<std::string> plugins;  // the path on each line that names the plugin; one is right
    std::vector<Item> items;           // of the first
    Settings settings;
    std::vector<std::string> errors;
};
PluginLines read_plugstack(const std::string& path);

}  // namespace pmix_watch
