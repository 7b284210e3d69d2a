// What the user reads on the step's stderr.
#pragma once

#include "judge/rule.h"
#include "record/record.h"

namespace pmix_watch {

// Where a record went.
struct Whereabouts {
    std::string path;     // empty if it was not written
    std::string node;     // if only that node has it
    std::string trouble;  // why it is not in its proper place
};

using Lines = std::vector<std::string>;

// For a ruling with a stall.
Lines stall_message(const Record& record, const Ruling& ruling, const Settings& settings);
// For a step that goes on while some of its ranks cannot.
Lines partial_deadlock_message(const Record& record);
Lines pause_message(const Record& record, Millis paused_for);
// For a record with a finding.
Lines failure_message(const Record& record);
// For a record with that finding.
Lines failed_kill_message(const Record& record);

// A message as it is written, with where to read on.
std::string message_text(Lines lines, const Record& record, const Whereabouts& where,
                         const std::string& help_url = "");

}  // namespace pmix_watch
