// Whole files and descriptors. These block, so the monitor's loop never calls them.
#pragma once

#include <sys/types.h>

#include <optional>
#include <string>
#include <string_view>
#include <vector>

namespace pmix_watch {

// Stops early once it holds more than `limit` bytes. Nothing, with errno set, on an error.
std::optional<std::string> read_all(int fd, size_t limit);
// Empty if it cannot be read.
std::string read_file(const std::string& path, size_t limit = 1 << 16);
bool write_all(int fd, std::string_view bytes);

// Without the names that start with a dot.
std::vector<std::string> list_directory(const std::string& path, size_t limit);

// The latest error with which this thread failed to read a file that may well be there, as for want of memory
// or descriptors. 0 if there was none since it was forgotten.
int read_failure();
void forget_read_failure();

std::optional<std::string> account_name(uid_t uid);
// The number, where the user has no name that would do for a folder.
std::string user_name(uid_t uid);

}  // namespace pmix_watch
