#pragma once

#include "cli/records/accounting.h"
#include "cli/records/folder.h"

namespace pmix_watch::cli {

// The cause, the suspects, and what every rank does.
std::string diagnosis_text(const Record& record);
std::string advice_text(const Record& record);

// Those, the timeline and the facts of the launch.
std::string full_text(const StoredRecord& stored, const Accounting& accounting);

}  // namespace pmix_watch::cli
