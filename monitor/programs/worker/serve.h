// The requests that need nothing of earlier ones. All are served with the job's own rights, so a job that
// lies can reach only what is its own.
#pragma once

#include "base/unique_fd.h"
#include "wire/requests.h"

namespace pmix_watch::worker {

Outcome serve(const Say& request, UniqueFd stderr_of_user);
Outcome serve(const SayAsRank& request, UniqueFd none);
Outcome serve(const NotifyJob& request, UniqueFd none);
Outcome serve(const KillStep& request, UniqueFd none);
Outcome serve(const SendSignal& request, UniqueFd none);
Outcome serve(const RunHook& request, UniqueFd none);
Outcome serve(const CallBack& request, UniqueFd none);

Inventory serve(const ListNodes& request, UniqueFd none);
PlanEnd::Reply serve(const PlanEnd& request, UniqueFd none);
EndJob::Reply serve(const EndJob& request, UniqueFd none);
AddComment::Reply serve(const AddComment& request, UniqueFd none);
std::string serve(const TakeRequeueNote& request, UniqueFd none);
bool serve(const MayInspect& request, UniqueFd none);

FactList serve(const InspectDirectories& request, UniqueFd none);
FactList serve(const InspectMounts& request, UniqueFd root);
FactList serve(const InspectVersion& request, UniqueFd library);
FactList serve(const InspectProgram& request, UniqueFd none);
FactList serve(const InspectNames& request, UniqueFd none);

// As root. Does nothing where users can make their own folders, as they must on a root-squashed file system.
void provide_user_folder(const std::string& report_dir, uid_t uid);

Written serve(const WriteRecord& request, UniqueFd none);
// As root. The folder stays root's, and the user may read it.
void provide_spool_folder(uid_t uid);
Written serve(const SpoolRecord& request, UniqueFd none);
// Both of these put a record into a folder with it.
Written store(const WriteRecord& request, const UniqueFd& folder, std::string path, mode_t mode);

// With the user's name filled in, since looking that up may block.
std::string finished_json(Record record);

}  // namespace pmix_watch::worker
