// Puts what the samples say into a record.
#pragma once

#include "record/record.h"

namespace pmix_watch {

// After its other findings. Nothing changes where nothing was sampled.
void describe_balance_in(Record& record, const View& step);
bool names_slowness(const Record& record);

}  // namespace pmix_watch
