#pragma once

#include "cli/records/accounting.h"

namespace pmix_watch::cli {

// One HTML page that needs no script and no other file.
std::string html_page(const std::vector<const Record*>& records, const Accounting& accounting);

}  // namespace pmix_watch::cli
