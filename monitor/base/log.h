// The monitor has no stderr. What admins should know goes to the node's syslog.
#pragma once

#include <syslog.h>

#include <cstdlib>

#include "base/text.h"

namespace pmix_watch {

inline void log_notice(std::string_view text) {
    syslog(LOG_DAEMON | LOG_NOTICE, "%s", printable(text, 1024).c_str());
}

[[noreturn]] inline void die(std::string_view why) {
    syslog(LOG_ERR, "this step is no longer watched: %s", printable(why).c_str());
    std::_Exit(EXIT_FAILURE);
}

}  // namespace pmix_watch
