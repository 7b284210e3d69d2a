// What is done on a job's behalf, with its user's credentials: so a job that lies can reach only what is its
// own.
#pragma once

#include "base/unique_fd.h"
#include "wire/requests.h"

namespace pmix_watch::worker {

Outcome serve(const Say& request, UniqueFd stderr_of_user);
Outcome serve(const NotifyJob& request, UniqueFd none);
Outcome serve(const KillStep& request, UniqueFd none);
Outcome serve(const SendSignal& request, UniqueFd none);
Outcome serve(const RunHook& request, UniqueFd none);
Outcome serve(const CallBack& request, UniqueFd none);

}  // namespace pmix_watch::worker
