// Puts a record on disk, so that only its owner and the site's staff can read it and nobody else can plant
// one.
#pragma once

#include "base/unique_fd.h"
#include "wire/requests.h"

namespace pmix_watch::worker {

// As root. Does nothing where users can make their own folders, as they must on a root-squashed file system.
void provide_user_folder(const std::string& report_dir, uid_t uid);

Written serve(const WriteRecord& request, UniqueFd none);

// With the user's name filled in, since looking that up may block.
std::string finished_json(Record record);

}  // namespace pmix_watch::worker
