#pragma once

#include "cli/records/accounting.h"
#include "cli/records/folder.h"

namespace pmix_watch::cli {

struct FoundRecord : StoredRecord {
    bool earlier_run = false;  // of a requeued job
};

// A job's records in the order of their steps, found at a cost that does not grow with other jobs' records.
std::vector<FoundRecord> look_up(const std::vector<Root>& roots, const JobSpec& job,
                                 const Accounting& accounting);

}  // namespace pmix_watch::cli
