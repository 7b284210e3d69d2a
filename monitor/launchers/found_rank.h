#pragma once

#include "linux/exit_watch.h"
#include "linux/proc.h"
#include "model/roster.h"

namespace pmix_watch {

struct FoundRank {
    RankEntry entry;
    std::shared_ptr<ExitWatch> exit;
    Variables variables;
};

}  // namespace pmix_watch
