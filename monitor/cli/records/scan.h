#pragma once

#include <functional>

#include "cli/records/folder.h"
#include "cli/records/selection.h"

namespace pmix_watch::cli {

using Visit = std::function<void(const Folder& folder, const std::string& name, const Record& record)>;

// Visits the outline of each selected record, one at a time and in no order. Several threads read them.
// Files that cannot be used are named on standard error; returns their count.
uint64_t scan_records(const std::vector<Root>& roots, const Selection& selection, const Visit& visit);

}  // namespace pmix_watch::cli
