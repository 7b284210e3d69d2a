// What the probe tells `check`: lines of NODE, KEY and VALUE on its standard output.
#pragma once

#include <map>
#include <string>
#include <string_view>

namespace pmix_watch::cli {

namespace key {
inline constexpr const char* step = "step";            // "4711.0"
inline constexpr const char* step_nodes = "nodes";     // from rank 0 only
inline constexpr const char* version = "version";      // of the plugin that the node loaded; empty if none
inline constexpr const char* not_loaded = "unloaded";  // why, where that can be told
inline constexpr const char* report_dir = "report_dir";
inline constexpr const char* report_dir_problem = "report_dir_problem";
inline constexpr const char* line_digest = "line";
inline constexpr const char* kills_off = "kills_off";  // not empty if so
inline constexpr const char* policy_digest = "policy";
inline constexpr const char* policy_unread = "policy_unread";  // why
inline constexpr const char* hook_problem = "hook_problem";
inline constexpr const char* name_problem = "name_problem";
inline constexpr std::string_view address_of = "address ";  // followed by a node's name
inline constexpr const char* surveyed = "surveyed";         // all of the above has been said
inline constexpr const char* pmix_error = "pmix_error";
// Each has its time in microseconds.
inline constexpr const char* pmix_calls[] = {"init", "put", "fence", "get"};
}  // namespace key

using NodeReport = std::map<std::string, std::string>;
using Reports = std::map<std::string, NodeReport>;  // by node

std::string report_line(std::string_view node, std::string_view key, std::string_view value);
Reports parse_reports(std::string_view output);  // other lines, such as a prolog's, are ignored
std::string value_in(const NodeReport& report, const std::string& key);

}  // namespace pmix_watch::cli
