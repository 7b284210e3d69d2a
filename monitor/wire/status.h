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

// A running step may have the monitor of an earlier release, so what `status` asks and gets never changes.
struct Asker {
    std::string host;
    uint16_t port = 0;
    std::string token;  // which the answer must repeat
    PW_FIELDS(host, port, token)
};

struct Question : Asker {
    Purpose purpose = Purpose::status;
    Millis duration{};  // of the sampling
    PW_FIELDS(host, port, token, purpose, duration)
};

inline std::string bytes_of(const Question& question) {
    return question.purpose == Purpose::status ? encode(static_cast<const Asker&>(question))
                                               : encode(question);
}

inline std::optional<Question> question_in(std::string_view bytes) {
    const auto asker = decode<Asker>(bytes);
    return asker ? Question{*asker} : decode<Question>(bytes);
}

inline constexpr std::string_view already_sampled = "is being sampled already; ask again when that is over";

struct Reply {
    std::string token;
    std::vector<std::string> records;
    std::string refusal;  // `already_sampled`, or else it is too busy and the question is worth repeating
    PW_FIELDS(token, records, refusal)
};

}  // namespace pmix_watch::status
