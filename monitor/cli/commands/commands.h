// Each subcommand, with its options as they were typed.
#pragma once

#include <string>
#include <vector>

#include "cli/base/failure.h"
#include "cli/records/selection.h"

namespace pmix_watch::cli {

struct ShowOptions {
    std::string target;
    std::string dir;
    bool json = false;
    std::string html;
    bool duplicates = false;
};
ExitCode show(const ShowOptions& options);

struct ListOptions {
    SelectionOptions selection;
    std::vector<std::string> format;
    bool help_format = false;
    bool no_header = false;
    bool parsable = false;
    bool json = false;
};
ExitCode list(const ListOptions& options);

struct StatusOptions {
    std::string target;
    bool all = false;
    bool json = false;
};
ExitCode status(const StatusOptions& options);

struct SlowOptions {
    std::string target;
    std::string duration = "1m";
    bool json = false;
};
ExitCode slow(const SlowOptions& options);

struct CheckOptions {
    std::string node_count;
    std::string node_list;
    std::string partition;
    std::string account;
    std::string job;
    std::string mpi = "pmix";
    std::string timeout = "60s";
    std::string wait = "60s";
    std::string torch;  // the Python to test in place of MPI
    bool hook = false;
    bool verbose = false;
    std::vector<std::string> srun_options;
};
ExitCode check(const CheckOptions& options);

struct SummaryOptions {
    SelectionOptions selection;
    std::string prometheus;  // a file, or "-"
    std::string html;
    std::string by;
    std::optional<std::string> limits_to_try;  // empty to have some proposed
};
ExitCode summary(const SummaryOptions& options);

struct PruneOptions {
    SelectionOptions selection;
    std::string older_than;
    bool dry_run = false;
    bool verbose = false;
};
ExitCode prune(const PruneOptions& options);

}  // namespace pmix_watch::cli
