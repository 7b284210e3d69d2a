#pragma once

#include "programs/monitor/launch.h"

namespace pmix_watch {

// Answers `pmix-watch status`, for the job's owner and root, at a limited rate.
class StatusServer {
public:
    StatusServer(Context& context, Launches& launches);

    // A question that another monitor has passed on to the lead of this launch.
    void take(const status::Question& question, uint32_t launch);

private:
    void take_from_user(std::string_view bytes);
    bool admit(const status::Question& question);
    void refuse(const status::Question& question, std::string why);
    void answer(const status::Question& question, const std::vector<uint32_t>& launches);
    void call_back(const status::Question& question, std::vector<Record> records, std::string refusal = "");

    Context& context_;
    Launches& launches_;
    Instant next_answer_;
    Instant next_refusal_;
    Inbox inbox_;
};

}  // namespace pmix_watch
