#pragma once

#include <nlohmann/json.hpp>

namespace pmix_watch {

// RHEL 8's release of the library can only sort an object's members, which no reader minds.
#if NLOHMANN_JSON_VERSION_MAJOR == 3 && NLOHMANN_JSON_VERSION_MINOR < 9
using OrderedJson = nlohmann::json;
#else
using OrderedJson = nlohmann::ordered_json;
#endif

}  // namespace pmix_watch
