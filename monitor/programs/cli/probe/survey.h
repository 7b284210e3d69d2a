#pragma once

#include "programs/cli/check/reports.h"

namespace pmix_watch::cli {

// What a task can learn of its node without PMIx: the plugin, report_dir and names.
NodeReport survey_node(const std::string& node);

}  // namespace pmix_watch::cli
