#pragma once

#include <map>

#include "base/text.h"

namespace pmix_watch {

// Values from the job's environment: the user's word.
using Variables = std::map<std::string, std::string, std::less<>>;

// That of the first of the space-separated names that is set, or "".
inline std::string value_of(const Variables& variables, std::string_view names) {
    for (const std::string_view name : words(names))
        if (const auto found = variables.find(name); found != variables.end()) return found->second;
    return "";
}

}  // namespace pmix_watch
