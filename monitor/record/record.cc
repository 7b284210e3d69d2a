#include "record/record.h"

#include <fmt/core.h>

namespace pmix_watch {

std::string RecordId::text() const {
    return launch == 0 ? fmt::format("{}.{}", job, step) : fmt::format("{}.{}.{}", job, step, launch);
}

}  // namespace pmix_watch
