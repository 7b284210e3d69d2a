// --pmix-watch, SLURM_PMIX_WATCH and the plugin's own arguments: from the command line to a step's settings.
#pragma once

#include <optional>
#include <string>

#include "settings/settings.h"
#include "spank.h"
#include "wire/events.h"

namespace pmix_watch {

void register_option(spank_t spank);

// In srun, sbatch and salloc, before anything is allocated. Exits on a bad setting.
void prepare_client();

void log_site_errors(int argc, char** argv);

std::string site_text(int argc, char** argv);
UserTexts user_texts(spank_t spank);
void hand_option_down(spank_t spank);
std::optional<std::string> job_variable(spank_t spank, std::string_view name);

}  // namespace pmix_watch
