// What a record says of its stalls, whichever release wrote it.
#pragma once

#include "record/record.h"

namespace pmix_watch::cli {

StallLengths passed_lengths(const Record& record);   // after which the step went on
StallLengths unended_lengths(const Record& record);  // that holds, or in which the step ended

const Stall* longest_stall(const Record& record);  // of those that it lists; null if there is none
bool reached_limit(const Record& record);

}  // namespace pmix_watch::cli
