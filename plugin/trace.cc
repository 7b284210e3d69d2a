#include "trace.h"

#include <algorithm>

#include "base/text.h"
#include "option.h"
#include "recorder/loadable.h"
#include "spawn.h"

namespace pmix_watch {
namespace {

// Slurm or another plugin may move the task into a container after this one has looked at its files.
constexpr std::string_view container_variables =
    "SLURM_CONTAINER=* PYXIS_CONTAINER_IMAGE=* PYXIS_CONTAINER_NAME=* _SLURM_SPANK_OPTION_pyxis_container_* "
    "_SLURM_SPANK_OPTION_shifter_image=* "
    "_SLURM_SPANK_OPTION_singularity_exec_singularity_container=*";

bool enters_container = false;

std::optional<std::string> find_program(std::string_view command,
                                        const std::optional<std::string>& search_path) {
    char found[PATH_MAX];
    if (!recorder::find_program(std::string(command).c_str(), search_path ? search_path->c_str() : nullptr,
                                found))
        return std::nullopt;
    return found;
}

// Under --multi-prog the command is a configuration's name and its text, whose lines are RANKS PROGRAM ...
std::vector<std::string_view> commands_of(spank_t spank, const std::optional<std::string>& search_path) {
    int count = 0;
    char** argv = nullptr;
    spank_get_item(spank, S_JOB_ARGV, &count, &argv);
    if (count < 1 || argv[0] == nullptr) return {};
    if (count < 2 || argv[1] == nullptr || find_program(argv[0], search_path)) return {argv[0]};
    std::vector<std::string_view> commands;
    for (const std::string_view line : split(argv[1], '\n'))
        if (const auto parts = words(line); parts.size() > 1 && !parts[0].starts_with('#'))
            commands.push_back(parts[1]);
    return commands;
}

}  // namespace

void note_container_options(spank_t spank) {
    char** environment = nullptr;
    spank_get_item(spank, S_JOB_ENV, &environment);
    for (; environment != nullptr && *environment != nullptr; ++environment)
        enters_container |= has_word(container_variables, *environment);
}

void preload_recorder(spank_t spank) {
    const std::string library = beside_plugin(RECORDER_FROM_PLUGIN);
    const auto search_path = job_variable(spank, "PATH");
    const auto can_load = [&](std::string_view command) {
        const auto program = find_program(command, search_path);
        return program && recorder::can_preload(library.c_str(), program->c_str(), recorder::system_loader());
    };
    const auto commands = commands_of(spank, search_path);
    if (enters_container || commands.empty() || !std::all_of(commands.begin(), commands.end(), can_load))
        return;
    const auto theirs = job_variable(spank, "LD_PRELOAD");
    spank_setenv(spank, "LD_PRELOAD", (theirs ? *theirs + ':' + library : library).c_str(), 1);
}

}  // namespace pmix_watch
