#pragma once

#include <sys/types.h>

#include <vector>

#include "base/codec.h"

namespace pmix_watch {

struct Identity {
    uid_t uid = 0;
    gid_t gid = 0;
    std::vector<gid_t> groups;
    PW_FIELDS(uid, gid, groups)
};

}  // namespace pmix_watch
