// The parts of a page that has no scripts and loads nothing.
#pragma once

#include <string>
#include <string_view>

namespace pmix_watch::cli {

std::string page_start(std::string_view title);

std::string escaped(std::string_view text);
// These give nothing for an empty content, except for a cell.
std::string element(std::string_view tag, std::string_view text);
std::string section(std::string_view title, const std::string& html);
std::string table_of(std::string_view style, const std::string& rows);

}  // namespace pmix_watch::cli
