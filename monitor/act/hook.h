// Tells the site of a stall.
#pragma once

#include <functional>
#include <string>

#include "record/record.h"
#include "settings/settings.h"

namespace pmix_watch {

// Logs it, and starts the site's on_stall program if there is one.
void announce_to_site(const Settings& settings, const Record& record);

// Runs it with the event `test`, and waits for its end. `done` gets what went wrong, if anything.
using HookDone = std::function<void(const std::string&)>;
void try_hook(const Settings& settings, Record record, const HookDone& done);

// Allows 30 runs at once, and one more every 20 seconds. The file's time holds the debt, so that all monitors
// of a node share it.
bool may_run_hook(const std::string& stamp_file);

}  // namespace pmix_watch
