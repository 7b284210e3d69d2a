#include "cli/check/reports.h"

#include <fmt/core.h>

#include "base/text.h"

namespace pmix_watch::cli {
namespace {

constexpr std::string_view marker = "pmix-watch-probe";
constexpr size_t longest_value = 900;  // Slurm may interleave lines of more than 1 KiB

}  // namespace

std::string report_line(std::string_view node, std::string_view key, std::string_view value) {
    return fmt::format("{}\t{}\t{}\t{}\n", marker, node, key, printable(value, longest_value));
}

Reports parse_reports(std::string_view output) {
    Reports reports;
    for (const std::string_view line : split(output, '\n')) {
        const auto cells = split(line, '\t');
        if (cells.size() == 4 && cells[0].ends_with(marker))
            reports[printable(cells[1])][printable(cells[2])] = printable(cells[3], 2 * longest_value);
    }
    return reports;
}

std::string value_in(const NodeReport& report, const std::string& key) {
    const auto found = report.find(key);
    return found == report.end() ? "" : found->second;
}

}  // namespace pmix_watch::cli
