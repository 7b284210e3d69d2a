#include "option.h"

#include <unistd.h>

#include <cstdio>
#include <cstdlib>

#include "base/text.h"
#include "wire/events.h"

namespace pmix_watch {
namespace {

// Slurm's own way of passing a job's option to its steps. It survives --export=NONE.
constexpr const char* inherited_variable = "SLURM_SPANK__SLURM_SPANK_OPTION_pmix_watch_pmix_watch";

std::optional<std::string> given_option;

// A bare --pmix-watch arrives in three spellings, depending on its route.
std::string option_text(const char* argument) {
    return argument == nullptr || std::string_view(argument) == "(null)" ? "" : argument;
}

// Slurm ignores what an optional plugin returns from most hooks, so stopping the command means exiting.
void check_or_exit(const char* source, const std::string& text) {
    Settings settings;
    const auto errors = apply_settings(settings, text, Source::user);
    for (const std::string& error : errors)
        std::fprintf(stderr, "pmix-watch: %s: %s\n", source, error.c_str());
    if (!errors.empty()) std::exit(EXIT_FAILURE);
    if (settings.help) {
        std::fwrite(settings_help().data(), 1, settings_help().size(), stdout);
        std::exit(EXIT_SUCCESS);
    }
}

int take_option(int /*id*/, const char* argument, int remote) noexcept {
    try {
        given_option = option_text(argument);
        if (remote == 0) check_or_exit("--pmix-watch", *given_option);
    } catch (const std::exception& error) {
        slurm_info("pmix-watch: %s", error.what());
    }
    return 0;
}

// The job's option with the step's own laid over it.
std::optional<std::string> option_in_force(spank_t spank) {
    const auto variable = job_variable(spank, inherited_variable);
    if (!variable) return given_option;
    const std::string inherited = option_text(variable->c_str());
    if (!given_option || *given_option == inherited) return inherited;
    return laid_over(inherited, *given_option);
}

}  // namespace

void register_option(spank_t spank) {
    static char name[] = "pmix-watch";
    static char argument[] = "[SETTINGS]";
    static char usage[] =
        "End the step if MPI or PyTorch hangs, and say why. --pmix-watch=help lists the settings.";
    constexpr int argument_is_optional = 2;
    static spank_option option{name, argument, usage, argument_is_optional, 0, take_option};
    spank_option_register(spank, &option);
}

void prepare_client() {
    if (const char* text = std::getenv(settings_variable)) check_or_exit(settings_variable, text);
    if (spank_context() == S_CTX_LOCAL && std::getenv("SLURM_JOB_ID") != nullptr)
        setenv(parent_variable, std::to_string(getppid()).c_str(), 1);
}

void log_site_errors(int argc, char** argv) {
    for (const std::string& error : resolve_settings(site_text(argc, argv), {}).site_errors)
        slurm_error("pmix-watch: plugstack.conf: %s. Until this is mended, no step is killed.",
                    error.c_str());
}

std::string site_text(int argc, char** argv) {
    return join({argv, argv + argc}, " ");
}

UserTexts user_texts(spank_t spank) {
    const auto cut = [](const std::string& text) { return text.substr(0, longest_settings_text + 1); };
    const auto option = option_in_force(spank);
    return {cut(job_variable(spank, settings_variable).value_or("")),
            option ? std::optional(cut(*option)) : std::nullopt};
}

// sbatch and salloc do this themselves. srun does not, yet its task may be a script that starts steps.
void hand_option_down(spank_t spank) {
    if (const auto option = option_in_force(spank))
        spank_setenv(spank, inherited_variable, option->c_str(), 1);
}

std::optional<std::string> job_variable(spank_t spank, std::string_view name) {
    char** environment = nullptr;
    if (spank_get_item(spank, S_JOB_ENV, &environment) != ESPANK_SUCCESS) return std::nullopt;
    for (; environment != nullptr && *environment != nullptr; ++environment) {
        const std::string_view entry = *environment;
        if (entry.starts_with(name) && entry.substr(name.size()).starts_with('='))
            return std::string(entry.substr(name.size() + 1));
    }
    return std::nullopt;
}

}  // namespace pmix_watch
