#pragma once

#include "runtime/table.h"

namespace pmix_watch {

GroupRuntime torch_runtime();  // torch.distributed, on Gloo and NCCL

}  // namespace pmix_watch
