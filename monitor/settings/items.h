// Splits a text of settings into names and values, however it is spaced.
#pragma once

#include <string>
#include <string_view>
#include <vector>

namespace pmix_watch {

struct Item {
    std::string name;   // in lower case; empty for a bare word or duration
    std::string value;  // a list has spaces for its commas
};

std::vector<Item> itemize(std::string_view text);

}  // namespace pmix_watch
