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

// For a ruling with a stall.
std::string stall_message(const Record& record, const Ruling& ruling, const Settings& settings,
                          const Whereabouts& where);

// For a step that goes on while some of its ranks cannot.
std::string partial_deadlock_message(const Record& record, const Whereabouts& where);

// For a record with a finding.
std::string failure_message(const Record& record, const Whereabouts& where);

// For a record that is not in its proper place.
std::string whereabouts_message(const Record& record, const Whereabouts& where);

}  // namespace pmix_watch
