// What becomes of the whole job after a kill, and the words for that.
#pragma once

#include "record/record.h"
#include "settings/settings.h"

namespace pmix_watch {

struct JobPlan {
    JobAction action = JobAction::none;
    uint32_t restarts = 0;  // of the run that it is meant for
    NodeSet excluded;
    std::string why_not_requeued;
    PW_FIELDS(action, restarts, excluded, why_not_requeued)
};

// Those of the suspects, or of a finding about nodes.
NodeSet nodes_to_avoid(const Record& record);

std::string describe_plan(const JobPlan& plan, const Record& record, const Settings& settings);

// Only fixed words and numbers.
std::string comment_on(const Record& record);
// Nothing if the comment is to stay as it is.
std::optional<std::string> appended_comment(const std::string& before, const std::string& line,
                                            uint32_t restarts);

}  // namespace pmix_watch
