// Job and step ids, as Slurm prints them and as records are named.
#pragma once

#include <optional>
#include <string>
#include <string_view>

#include "record/record.h"

namespace pmix_watch::cli {

inline constexpr std::string_view job_forms = "4711, 4711.0, 4711.batch, 4711_3, 4711_[1-9] or 4711+1";

struct JobSpec {
    uint32_t job = 0;               // of the leader, in a heterogeneous job
    std::optional<RangeSet> tasks;  // of an array
    uint32_t component = 0;         // of a heterogeneous job
    std::optional<std::string> step;
    std::optional<uint32_t> launch;

    static std::optional<JobSpec> parse(std::string_view text);
    static JobSpec parse_or_fail(std::string_view text);

    std::string job_text() const;  // as sacct and squeue take it
    std::string text() const;
    bool matches(const Record& record) const;
};

// "4711.0.json", "4711.batch.2.run1.json", or an array task's link, "4711_3.0.json".
struct RecordName {
    JobSpec id;
    bool earlier_run = false;

    static std::optional<RecordName> parse(std::string_view file_name);
};

std::string sacct_id(const Record& record);      // "4711_3.0", sacct's JobID
std::string sacct_raw_id(const Record& record);  // "4714.0", sacct's JobIDRaw

}  // namespace pmix_watch::cli
