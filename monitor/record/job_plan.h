// What becomes of the whole job after a kill, and the words for that.
#pragma once

#include "record/record.h"
#include "settings/settings.h"

namespace pmix_watch {

struct JobPlan {
    JobAction action = JobAction::none;  // none if the job is ending already
    uint32_t restarts = 0;               // of the run that it is meant for
    uint32_t own_requeues = 0;           // before this one
    NodeSet excluded;
    std::string why_not_requeued;
    std::map<std::string, std::string> kept_output;  // each file's new name
    std::string unreachable_output;
    std::string ledger;  // the file that counts its requeues
    PW_FIELDS(action, restarts, own_requeues, excluded, why_not_requeued, kept_output, unreachable_output,
              ledger)
};

// Those of the suspects, or of a finding about nodes.
NodeSet nodes_to_avoid(const Record& record);

std::vector<std::string> describe_plan(const JobPlan& plan, const Record& record, const Settings& settings);

// Only fixed words and numbers.
std::string comment_on(const Record& record, JobAction action);
// Nothing if the comment is to stay as it is.
std::optional<std::string> appended_comment(const std::string& before, const std::string& line,
                                            uint32_t restarts);

}  // namespace pmix_watch
