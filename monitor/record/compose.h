// From what was seen and concluded to a record.
#pragma once

#include "judge/diagnose.h"
#include "record/record.h"
#include "settings/settings.h"

namespace pmix_watch {

// The ranks' conditions, the suspects and the findings.
void describe_ranks_in(Record& record, View step, const Diagnosis& diagnosis);

// What only grows as the launch goes on: nodes, wire-up, versions and exits.
void describe_launch_in(Record& record, const View& step);

std::map<std::string, std::string> settings_in_force(const Settings& settings);

}  // namespace pmix_watch
