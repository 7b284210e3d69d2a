#pragma once

#include <cstdint>
#include <optional>
#include <string>
#include <vector>

namespace pmix_watch {

struct StatusReply {
    std::vector<std::string> records;  // JSON, one for each running launch
    std::string error;                 // one sentence, if there are none
};

// Asks the monitors of a running job, or of one of its steps, what the ranks do now.
StatusReply ask_status(uint32_t job, std::optional<std::string> step);

}  // namespace pmix_watch
