#include "settings/plugstack.h"

#include <glob.h>

#include <algorithm>

#include "base/files.h"
#include "base/text.h"

namespace pmix_watch {
namespace {

constexpr size_t most_included_files = 256;  // which ends a loop of includes too

std::string beside(const std::string& file, std::string_view path) {
    return (path.starts_with('/') ? "" : file.substr(0, file.rfind('/') + 1)).append(path);
}

std::vector<std::string> matching_paths(const std::string& pattern) {
    glob_t found{};
    glob(pattern.c_str(), 0, nullptr, &found);
    std::vector<std::string> paths(found.gl_pathv, found.gl_pathv + found.gl_pathc);
    globfree(&found);
    return paths;
}

}  // namespace

std::vector<std::string> config_lines(const std::string& path) {
    std::vector<std::string> lines;
    std::vector<std::string> files = {path};
    for (size_t next = 0; next < std::min(files.size(), most_included_files); ++next) {
        const std::string text = read_file(files[next], size_t{16} << 20);
        for (std::string_view line : split(text, '\n')) {
            line = line.substr(0, line.find('#'));
            const auto parts = words(line);
            if (parts.size() == 2 && lower_case(parts[0]) == "include") {
                for (std::string& file : matching_paths(beside(files[next], parts[1])))
                    files.push_back(std::move(file));
            } else if (!parts.empty()) {
                lines.emplace_back(line);
            }
        }
    }
    return lines;
}

std::string plugstack_path(const std::string& slurm_conf, std::string_view named) {
    return beside(slurm_conf, named.empty() ? "plugstack.conf" : named);
}

PluginLines read_plugstack(const std::string& path) {
    PluginLines found;
    for (const std::string& line : config_lines(path)) {
        const auto parts = words(line);
        if (parts.size() < 2 || !contains(base_name(parts[1]), "pmix_watch")) continue;
        found.plugins.emplace_back(parts[1]);
        if (found.plugins.size() > 1) continue;
        const std::string text = line.substr(parts[1].end() - line.data());
        found.items = itemize(text.substr(0, longest_settings_text));
        found.errors = apply_settings(found.settings, text, Source::site);
    }
    return found;
}

}  // namespace pmix_watch
