#pragma once

#include <optional>
#include <string>
#include <string_view>

namespace pmix_watch {

std::optional<int> parse_signal(std::string_view text);
std::string signal_name(int number);  // "SIGUSR1"

}  // namespace pmix_watch
