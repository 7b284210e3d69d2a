// Slurm's patterns for the names of a batch job's output files.
#pragma once

#include <map>
#include <string>

namespace pmix_watch::slurm {

// As slurmstepd expands them, which libslurm's own function does not. `values` are by the letter after the %.
// Empty if the result is too long for a path.
std::string expand_file_name(std::string_view pattern, const std::map<char, std::string>& values);

}  // namespace pmix_watch::slurm
