// What a launch's parts are told of it at its start.
#pragma once

#include "launchers/rank_source.h"
#include "process/watch_context.h"
#include "record/history.h"

namespace pmix_watch {

LaunchSetup setup_of(const StepProfile& step, const RankSource::Origin& origin, const Settings& settings);
History blank_history(const StepProfile& step, const RankSource::Origin& origin, const Settings& settings);

}  // namespace pmix_watch
