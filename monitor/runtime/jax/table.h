#pragma once

#include "runtime/table.h"

namespace pmix_watch {

GroupRuntime jax_runtime();

}  // namespace pmix_watch
