// How `pmix-watch status` asks a running step. The question travels through slurmd, which vouches for the
// asker. A login node has no slurmd, so the answer comes over a TCP connection, as a task's output does.
#pragma once

#include <string>
#include <vector>

#include "base/codec.h"
#include "base/duration.h"
#include "wire/socket_paths.h"

namespace pmix_watch::status {

inline constexpr Millis least_interval{2000};

enum class Purpose : uint8_t { status, start_sampling, fetch_samples };

struct Question {
    std::string host;  // the asker's address
    uint16_t port = 0;
    std::string token;  // which the answer must repeat
    Purpose purpose = Purpose::status;
    Millis duration{};  // of the sampling
    PW_FIELDS(host, port, token, purpose, duration)
};

struct Reply {
    std::string token;
    std::vector<std::string> records;
    std::string refusal;    // it is too busy, so the question is worth repeating
    bool is_final = false;  // or it is not
    PW_FIELDS(token, records, refusal, is_final)
};

}  // namespace pmix_watch::status
