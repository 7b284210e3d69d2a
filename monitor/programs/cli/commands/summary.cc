#include <fmt/core.h>

#include "base/text.h"
#include "programs/cli/base/system.h"
#include "programs/cli/base/terminal.h"
#include "programs/cli/base/times.h"
#include "programs/cli/commands/commands.h"
#include "programs/cli/records/scan.h"
#include "programs/cli/summary/tally.h"

namespace pmix_watch::cli {
namespace {

std::string title(const Selection& selection, uint64_t steps) {
    return fmt::format("{} of {}{}{}", counted(steps, "watched step"),
                       selection.users.empty() ? "all users" : printable(join(selection.users, ", ")),
                       selection.start ? " since " + local_text(*selection.start) : "",
                       selection.end ? " until " + local_text(*selection.end) : "");
}

}  // namespace

ExitCode summary(const SummaryOptions& options) {
    const Selection selection = Selection::from(options.selection, "now-30days");
    Tally tally;
    uint64_t steps = 0;
    const auto count = [&](const Folder&, const std::string&, const Record& record) {
        tally.add(record);
        ++steps;
    };
    tally.skipped_files = scan_records(find_roots(options.selection.dir), selection, count);
    if (options.prometheus.empty())
        print(painted(title(selection, steps), Colour::bold) + '\n' + summary_table(tally));
    else
        write_file(options.prometheus, prometheus_text(tally, wall_time_now()));
    return ExitCode::ok;
}

}  // namespace pmix_watch::cli
