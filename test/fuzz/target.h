// What each NAME_fuzz.cc defines, and what it may use.
#pragma once

#include <string>
#include <string_view>
#include <vector>

namespace pmix_watch {

// Parses the input and uses the result as the product would.
void fuzz(std::string_view input);

// Valid inputs to start from. They are made by code so that they follow the binary formats as those change.
std::vector<std::string> seeds();

// Aborts unless the property holds.
void expect(bool holds, const char* property);
void expect_safe_to_print(std::string_view text);

}  // namespace pmix_watch
