// Runs small PyTorch jobs, healthy and hung, and compares what their monitors made of them with the truth.
#pragma once

#include <functional>

#include "cli/check/results.h"

namespace pmix_watch::cli {

// Each result is handed over as it comes. False if Slurm gave no nodes.
bool check_training(const CheckOptions& options, const Site& site,
                    const std::function<void(const Result&)>& tell);

}  // namespace pmix_watch::cli
