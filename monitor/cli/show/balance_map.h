#pragma once

#include "record/record.h"

namespace pmix_watch::cli {

// The answer of the samples, and each node's and rank's share of waiting as a tile. Empty without samples.
std::string balance_html(const Record& record);

}  // namespace pmix_watch::cli
