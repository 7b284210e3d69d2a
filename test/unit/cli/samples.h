#pragma once

#include "base/files.h"
#include "record/reader.h"

namespace pmix_watch::cli {

inline std::string sample_json(const std::string& name = "stalled") {
    return read_file(SAMPLES "/format-1-" + name + ".json");
}

// Four ranks on n[1-2]; rank 3 sleeps while the others wait in an allreduce.
inline Record stalled_sample() {
    return parse_record(sample_json(), Detail::everything);
}

}  // namespace pmix_watch::cli
