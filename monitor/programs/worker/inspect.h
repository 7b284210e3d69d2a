// Looks at the directories, programs and host names of a job, with the job's own rights.
#pragma once

#include "base/unique_fd.h"
#include "wire/requests.h"

namespace pmix_watch::worker {

FactList serve(const InspectDirectories& request, UniqueFd none);
FactList serve(const InspectMounts& request, UniqueFd root);
FactList serve(const InspectVersion& request, UniqueFd library);
FactList serve(const InspectProgram& request, UniqueFd none);
FactList serve(const InspectNames& request, UniqueFd none);

}  // namespace pmix_watch::worker
