// Files and other programs.
#pragma once

#include <string>
#include <string_view>
#include <vector>

#include "base/duration.h"
#include "base/files.h"

namespace pmix_watch::cli {

std::string variable(const char* name);  // empty if unset
std::string error_text();                // of errno

// A regular file is replaced atomically, so that no reader sees half of it. "-" is standard output.
void write_file(const std::string& path, std::string_view text);

struct Output {
    bool succeeded = false;
    bool timed_out = false;
    std::string out;
    std::string err;
};

// Runs a program from PATH, without a shell, and ends it at the deadline.
Output run_program(const std::vector<std::string>& command, Millis deadline = std::chrono::seconds(5));

}  // namespace pmix_watch::cli
