// Where records live, for those who write them and those who look for them.
#pragma once

#include <string>
#include <string_view>

#include "record/record.h"

namespace pmix_watch {

// On the node's own disk, for when the proper place fails. Laid out like report_dir.
inline constexpr std::string_view fallback_report_dir = "/var/spool/pmix-watch";
inline constexpr std::string_view working_directory_prefix = "pmix-watch-";

// Below REPORT_DIR/USER/, or after working_directory_prefix in a working directory.
inline std::string record_file_name(const RecordId& id) {
    return id.text() + ".json";
}

// What a record is renamed to when a later run of the job needs its name.
inline std::string earlier_file_name(const RecordId& id, unsigned run) {
    return id.text() + ".run" + std::to_string(run) + ".json";
}

// Under which a record is written, before it is renamed.
inline std::string draft_file_name(const std::string& name, uint64_t serial) {
    return '.' + name + '.' + std::to_string(serial);
}

inline bool is_draft_file_name(std::string_view name) {
    const size_t last = name.find_last_not_of("0123456789");
    return name.starts_with('.') && last + 1 < name.size() && name.substr(0, last + 1).ends_with(".json.");
}

// These two are named as drafts, which `prune` removes.
// The message of a requeue waits here for the next run.
inline std::string requeue_note_name(std::string_view prefix, uint32_t job) {
    return draft_file_name(std::string(prefix) + std::to_string(job) + ".requeued.json", 0);
}

// The runs that pmix-watch has requeued. Slurm's own count has every restart.
inline std::string requeue_ledger_name(std::string_view prefix, uint32_t job) {
    return draft_file_name(std::string(prefix) + std::to_string(job) + ".requeues.json", 0);
}

}  // namespace pmix_watch
