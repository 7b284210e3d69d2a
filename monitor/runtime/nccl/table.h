#pragma once

#include "runtime/table.h"

namespace pmix_watch {

GroupRuntime nccl_runtime();

}  // namespace pmix_watch
