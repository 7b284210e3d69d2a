#pragma once

#include <stdexcept>
#include <string>

namespace pmix_watch::cli {

// The manual lists these, and scripts rely on them.
enum class ExitCode : int { ok = 0, negative = 1, usage = 2, trouble = 3 };

// Ends the command with one message.
struct Failure : std::runtime_error {
    Failure(ExitCode code, const std::string& message) : runtime_error(message), code(code) {}
    ExitCode code;
};

}  // namespace pmix_watch::cli
