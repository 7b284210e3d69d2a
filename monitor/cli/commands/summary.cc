#include <fmt/core.h>

#include "base/text.h"
#include "cli/base/site.h"
#include "cli/base/system.h"
#include "cli/base/terminal.h"
#include "cli/base/times.h"
#include "cli/commands/commands.h"
#include "cli/records/scan.h"
#include "cli/summary/limit_trial.h"
#include "cli/summary/tally.h"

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
    tally.by = lower_case(trimmed(options.by));
    if (!options.by.empty() && !has_word(share_keys, tally.by))
        throw Failure(ExitCode::usage,
                      fmt::format("bad --by {}: use one of {}", in_quotes(options.by), share_keys));
    LimitTrial trial(options.limits_to_try.value_or(""));
    uint64_t steps = 0;
    const auto count = [&](const Folder&, const std::string&, const Record& record) {
        tally.add(record);
        if (options.limits_to_try) trial.add(record);
        ++steps;
    };
    tally.skipped_files = scan_records(find_roots(options.selection.dir), selection, count);
    if (!options.html.empty())
        write_file(options.html, summary_page(tally, title(selection, steps)));
    else if (options.prometheus.empty())
        print(painted(title(selection, steps), Colour::bold) + '\n' +
              (options.limits_to_try ? trial.report() : summary_table(tally)));
    else
        write_file(options.prometheus,
                   prometheus_text(tally, find_site_without_policy().settings.allows_kills, wall_time_now()));
    return ExitCode::ok;
}

}  // namespace pmix_watch::cli
