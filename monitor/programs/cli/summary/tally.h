// The sums behind `summary`.
#pragma once

#include <map>
#include <string>

#include "programs/cli/summary/suspect_nodes.h"

namespace pmix_watch::cli {

struct Tally {
    struct Stalls {
        uint64_t steps = 0;
        uint64_t killed = 0;
    };

    // Steps that reached a limit under action=warn.
    struct Spared {
        uint64_t steps = 0;
        uint64_t recovered = 0;   // the stall ended by itself, so a kill would have been wrong
        double node_seconds = 0;  // that the others stood still past their limit
    };

    std::map<Verdict, uint64_t> verdicts;
    std::map<std::string, Stalls> stalls_by_cause;
    std::map<std::string, uint64_t> failures_by_cause;
    uint64_t passed_stalls = 0;
    uint64_t kills_without_time_limit = 0;
    Spared spared;
    SuspectNodes suspect_nodes;
    uint64_t skipped_files = 0;

    void add(const Record& record);
    double saved_node_seconds() const;

private:
    void add_saving(const Record& record);
    void add_spared(const Record& record);

    // A job's remaining time can be saved only once, however many of its steps were killed.
    std::map<std::tuple<uint32_t, uint32_t, uint32_t>, double> saving_by_run_;
};

std::string summary_table(const Tally& tally);
std::string prometheus_text(const Tally& tally, WallTime now);

}  // namespace pmix_watch::cli
