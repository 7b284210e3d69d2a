#pragma once

#include <stdexcept>
#include <string>

namespace pmix_watch::cli {

// The manual lists these, and scripts rely on them.
enum class ExitCode : int { ok = 0, negative = 1, usage = 2, trouble = 3 };

// Ends the command with one message.
class Failure : public std::runtime_error {
public:
    Failure(ExitCode code, const std::string& message) : std::runtime_error(message), code_(code) {}
    ExitCode code() const { return code_; }

private:
    ExitCode code_;
};

}  // namespace pmix_watch::cli
