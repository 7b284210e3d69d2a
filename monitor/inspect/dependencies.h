#pragma once

#include <filesystem>
#include <string>
#include <vector>

namespace pmix_watch::worker {

// The first `most` libraries that the loader would find for a program, by its rules. The loader itself is not
// asked, since it runs the audit modules that a program names, and the worker is outside the job's cgroup.
std::vector<std::filesystem::path> dependencies_of(const std::filesystem::path& program,
                                                   std::string_view library_path, size_t most);

}  // namespace pmix_watch::worker
