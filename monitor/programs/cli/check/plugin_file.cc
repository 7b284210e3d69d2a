#include "programs/cli/check/plugin_file.h"

#include <dlfcn.h>
#include <fmt/core.h>

#include "base/text.h"
#include "programs/cli/base/system.h"

namespace pmix_watch::cli {
namespace {

// "22.05", from "slurm-wlm 22.05.8". Unlike srun, sinfo runs even if a required plugin is broken.
std::string installed_release() {
    const Output output = run_program({"sinfo", "--version"});
    const auto parts = words(output.out);
    return parts.size() == 2 ? std::string(parts[1].substr(0, parts[1].rfind('.'))) : "";
}

std::string library_problem(const std::string& path) {
    void* library = dlopen(path.c_str(), RTLD_LAZY | RTLD_LOCAL);
    if (library == nullptr) return dlerror();
    const auto* version = static_cast<const uint32_t*>(dlsym(library, "plugin_version"));
    if (version == nullptr) return path + " is no Slurm plugin";
    const std::string built_for = fmt::format("{}.{:02}", *version >> 16, *version >> 8 & 0xff);
    const std::string installed = installed_release();
    if (installed.empty() || installed == built_for) return {};
    return fmt::format(
        "{} was built for Slurm {}, but this is Slurm {}, which skips an optional plugin of "
        "another release without a word",
        path, built_for, installed);
}

}  // namespace

std::string plugin_problem(const Site& site) {
    if (site.plugstack.empty()) return {};
    if (site.plugins.empty()) return "no line of " + site.plugstack + " names spank_pmix_watch.so";
    if (site.plugins.size() > 1) return site.plugstack + " names the plugin more than once";
    // Slurm looks for a bare name in its PluginDir.
    return site.plugins[0].starts_with('/') ? library_problem(site.plugins[0]) : "";
}

}  // namespace pmix_watch::cli
