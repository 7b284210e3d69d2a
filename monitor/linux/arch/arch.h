// All that differs between processors. Each has a header with the same names, and `arch::` is the one that
// this build runs on. Both are compiled everywhere, so that both are tested everywhere.
#pragma once

#include <unistd.h>

#include "linux/arch/aarch64.h"
#include "linux/arch/x86_64.h"

namespace pmix_watch::arch {

#if defined(__x86_64__)
using namespace x86_64;
#elif defined(__aarch64__)
using namespace aarch64;
#endif

// The kernel's choice: 4, 16 or 64 KiB on aarch64.
inline size_t page_size() {
    return static_cast<size_t>(sysconf(_SC_PAGESIZE));
}

}  // namespace pmix_watch::arch
