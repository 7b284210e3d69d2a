// The doubt that arises when the kernel refuses a probe.
#pragma once

#include <cerrno>
#include <cstring>
#include <string>

namespace pmix_watch {

inline constexpr const char* no_breakpoint = "no hardware breakpoint can be set";

// By errno. A thread that has just exited is no cause for doubt.
inline void note_refusal(const char* what, std::string& doubt) {
    if (const int error = errno; error != ESRCH) doubt = std::string(what) + ": " + std::strerror(error);
}

}  // namespace pmix_watch
