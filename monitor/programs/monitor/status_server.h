#pragma once

#include "programs/monitor/launch.h"

namespace pmix_watch {

// Answers `pmix-watch status`, for the job's owner, root and Slurm's operators, at a limited rate.
class StatusServer {
public:
    StatusServer(Context& context, Launches& launches);

    // A question that another monitor has passed on to the lead of this launch.
    void take(const status::Question& question, uint32_t launch);

private:
    void take_from_user(std::string_view bytes);
    void take_from_stranger(std::string_view bytes, uid_t sender);
    bool admit(const status::Question& question);
    void refuse(const status::Question& question, std::string why);
    void answer(const status::Question& question, const std::vector<uint32_t>& launches);
    void call_back(const status::Question& question, std::vector<Record> records, std::string refusal = "");

    Context& context_;
    Launches& launches_;
    Instant next_answer_;
    Instant next_refusal_;
    Instant next_stranger_;
    Inbox inbox_;
    Lifeline lifeline_;
};

}  // namespace pmix_watch
