// Files, accounts and other programs.
#pragma once

#include <sys/types.h>

#include <optional>
#include <string>
#include <string_view>
#include <vector>

#include "pmix_watch/duration.h"

namespace pmix_watch::cli {

std::string variable(const char* name);  // empty if unset
std::string error_text();                // of errno
std::string parent_of(std::string_view path);

// Stops early once it holds more than `limit` bytes. Nothing, with errno set, on an error.
std::optional<std::string> read_all(int fd, size_t limit);
std::optional<std::string> read_config_file(const std::string& path);

// A regular file is replaced atomically, so that no reader sees half of it. "-" is standard output.
void write_file(const std::string& path, std::string_view text);

std::optional<std::string> user_name(uid_t uid);

struct Output {
    bool succeeded = false;
    bool timed_out = false;
    std::string out;
    std::string err;
};

// Runs a program from PATH, without a shell, and ends it at the deadline.
Output run_program(const std::vector<std::string>& command, Millis deadline = std::chrono::seconds(5));

}  // namespace pmix_watch::cli
