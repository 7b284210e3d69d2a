// Puts a question to the monitors of a running job. Only this folder needs libslurm.
#pragma once

#include "cli/records/job_spec.h"
#include "record/reader.h"
#include "wire/status.h"

namespace pmix_watch::cli {

struct StatusReply {
    std::vector<std::string> records;     // JSON, one for each running launch
    std::string error;                    // one sentence, if the job has nothing to ask
    std::vector<std::string> unanswered;  // the reason, for each step that is left out
};

status::Question new_question();
// Of all its steps, or of one.
StatusReply ask_monitors(uint32_t job, const std::optional<std::string>& step,
                         const status::Question& question);
uint32_t raw_job_id(const JobSpec& job);
// Those of the launches that `job` names, each with its JSON.
std::vector<std::pair<Record, std::string>> records_in(const StatusReply& reply, const JobSpec& job);

}  // namespace pmix_watch::cli
