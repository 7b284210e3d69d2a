#include "record/record.h"

#include <fmt/core.h>

namespace pmix_watch {

std::string RecordId::text() const {
    return launch == 0 ? fmt::format("{}.{}", job, step) : fmt::format("{}.{}.{}", job, step, launch);
}

std::string Record::step_name() const {
    const std::string text = id.text();
    return array ? fmt::format("{}_{}{}", array->first, array->second, text.substr(text.find('.'))) : text;
}

}  // namespace pmix_watch
