// What a monitor leaves when it crashes. Its memory holds samples of users' stacks, so by default no core.
#pragma once

#include <string>

namespace pmix_watch {

// From now on a crash is told to syslog, with its addresses.
void log_crashes();
// Empty for none.
void name_core_folder(const std::string& folder);

}  // namespace pmix_watch
