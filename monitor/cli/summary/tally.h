// The sums behind `summary`.
#pragma once

#include <map>
#include <string>

#include "cli/base/terminal.h"
#include "cli/summary/suspect_nodes.h"

namespace pmix_watch::cli {

struct Tally {
    struct Stalls {
        uint64_t steps = 0;
        uint64_t killed = 0;
    };

    // Steps that reached a limit and were not killed.
    struct Spared {
        uint64_t steps = 0;
        uint64_t recovered = 0;   // the stall ended by itself, so a kill would have been wrong
        double node_seconds = 0;  // that the others stood still past their limit
    };

    // Of one day, or of one user, account, partition or command.
    struct Share {
        uint64_t steps = 0;
        uint64_t stalled = 0;  // for good or for a while
        uint64_t killed = 0;
        uint64_t failed = 0;
        double saved_node_seconds = 0;
    };

    std::string by;  // which of these keys `shares` has, if any
    std::map<std::string, Share> shares;
    std::map<std::chrono::sys_days, Share> days;  // in UTC
    std::map<Verdict, uint64_t> verdicts;
    std::map<std::string, Stalls> stalls_by_cause;
    std::map<std::string, uint64_t> failures_by_cause;
    uint64_t passed_stalls = 0;
    uint64_t kills_without_time_limit = 0;
    Spared spared;
    SuspectNodes suspect_nodes, slow_nodes;
    uint64_t skipped_files = 0;

    void add(const Record& record);
    double saved_node_seconds() const;

private:
    double add_saving(const Record& record);  // returns by how much that has grown
    void add_spared(const Record& record);

    // A job's remaining time can be saved only once, however many of its steps were killed.
    std::map<std::tuple<uint32_t, uint32_t, uint32_t>, double> saving_by_run_;
};

inline constexpr std::string_view share_keys = "user account partition command";

// Each starts with its header, or is empty.
using Table = std::vector<TableRow>;
Table stall_causes(const Tally& tally);
Table failure_causes(const Tally& tally);
Table effects(const Tally& tally);  // without a header
Table unusual_nodes(const Tally& tally);
Table slow_nodes(const Tally& tally);
Table share_rows(const Tally& tally);
std::string node_hours(double node_seconds);
double node_seconds(uint64_t nodes, Millis time);

std::string summary_table(const Tally& tally);
std::string summary_page(const Tally& tally, const std::string& title);
std::string prometheus_text(const Tally& tally, bool allows_kills, WallTime now);

}  // namespace pmix_watch::cli
