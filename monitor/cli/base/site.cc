#include "cli/base/site.h"

#include <dlfcn.h>
#include <fmt/core.h>
#include <pwd.h>
#include <sys/stat.h>
#include <unistd.h>

#include <algorithm>

#include "base/text.h"
#include "cli/base/lists.h"
#include "cli/base/system.h"

namespace pmix_watch::cli {
namespace {

template <class Lines>
std::string value_of(std::string_view key, const Lines& lines) {
    std::string_view value;
    for (const std::string_view line : lines)
        if (const size_t equals = line.find('=');
            equals != std::string_view::npos && lower_case(trimmed(line.substr(0, equals))) == key)
            value = trimmed(line.substr(equals + 1));
    if (value.size() >= 2 && value.front() == '"') value = value.substr(1, value.size() - 2);
    return std::string(value);
}

std::string find_slurm_conf() {
    if (std::string named = variable("SLURM_CONF"); !named.empty()) return named;
    // The last is where slurmd and sackd keep a configless cluster's files.
    for (const char* path : {"/etc/slurm/slurm.conf", "/run/slurm/conf/slurm.conf"})
        if (access(path, R_OK) == 0) return path;
    return value_of("slurm_conf", split(run_program({"scontrol", "show", "config"}).out, '\n'));
}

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

// The site's own, and those that each line of its policy makes of them.
std::vector<Settings> possible_settings(const Site& site) {
    std::vector<Settings> all{site.settings};
    for (const PolicyLine& line : site.policy.lines)
        apply_items(all.emplace_back(site.settings), line.settings, Source::policy);
    return all;
}

}  // namespace

Site find_site_without_policy() {
    const std::string slurm_conf = find_slurm_conf();
    if (access(slurm_conf.c_str(), R_OK) != 0) return {};
    const std::string path =
        plugstack_path(slurm_conf, value_of("plugstackconfig", config_lines(slurm_conf)));
    return {read_plugstack(path), path};
}

Site find_site() {
    Site site = find_site_without_policy();
    if (!site.settings.policy.empty()) site.policy = read_policy(site.settings.policy);
    return site;
}

std::string digest_of_line(const Site& site) {
    return std::to_string(std::hash<std::string>()(join(sorted_unique(mapped(site.items, spelt_out)), " ")));
}

std::string digest_of_policy(const Site& site) {
    const auto text_of = [](const PolicyLine& line) { return line.text(); };
    return std::to_string(std::hash<std::string>()(join(mapped(site.policy.lines, text_of), "\n")));
}

bool has_hook(const Site& site) {
    return std::ranges::any_of(possible_settings(site),
                               [](const Settings& one) { return !one.on_stall.empty(); });
}

std::string hook_problem(const Site& site) {
    for (const Settings& settings : possible_settings(site)) {
        // It may well be meant for on_stall_user alone.
        struct stat status {};
        const bool is_there = stat(settings.on_stall.c_str(), &status) == 0;
        if (!settings.on_stall.empty() && !is_there && errno != EACCES)
            return "on_stall=" + settings.on_stall + ": " + error_text();
        if (is_there && (!S_ISREG(status.st_mode) || (status.st_mode & 0111) == 0))
            return "on_stall=" + settings.on_stall + " is no program";
        if (getpwnam(settings.on_stall_user.c_str()) == nullptr &&
            (!settings.on_stall.empty() || settings.on_stall_user != Settings().on_stall_user))
            return "on_stall_user=" + settings.on_stall_user + " is no user";
    }
    return {};
}

std::string plugin_problem(const Site& site) {
    if (site.plugstack.empty()) return {};
    if (site.plugins.empty()) return "no line of " + site.plugstack + " names spank_pmix_watch.so";
    if (site.plugins.size() > 1) return site.plugstack + " names the plugin more than once";
    // Slurm looks for a bare name in its PluginDir.
    return site.plugins[0].starts_with('/') ? library_problem(site.plugins[0]) : "";
}

}  // namespace pmix_watch::cli
