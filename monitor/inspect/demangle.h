#pragma once

#include <string>
#include <string_view>

namespace pmix_watch {

// A function's name as its author wrote it, with its namespace or module and without parameters.
// `debug_name` is the bare name from the debug information, if there is any.
std::string source_name(std::string_view symbol, std::string_view debug_name = {});

}  // namespace pmix_watch
