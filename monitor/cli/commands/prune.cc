#include <fmt/core.h>
#include <unistd.h>

#include <algorithm>

#include "base/text.h"
#include "cli/base/system.h"
#include "cli/base/terminal.h"
#include "cli/base/times.h"
#include "cli/commands/commands.h"
#include "cli/records/scan.h"
#include "record/paths.h"

namespace pmix_watch::cli {
namespace {

bool has_unit_m(std::string_view text) {
    std::string tight = lower_case(text);
    std::erase(tight, ' ');
    return std::ranges::adjacent_find(tight, [](char before, char unit) {
               return before >= '0' && before <= '9' && unit == 'm';
           }) != tight.end();
}

// What is removed is gone for good, so whatever may be a slip is refused.
WallTime parse_cutoff(std::string_view text) {
    const auto refusal = [&](std::string_view why) {
        return Failure(ExitCode::usage, fmt::format("bad --older-than {}: {}", in_quotes(text), why));
    };
    // Elsewhere a bare number means seconds, but whoever types 30 here means days.
    if (parse_number<uint64_t>(trimmed(text)).value_or(0) != 0)
        throw Failure(ExitCode::usage,
                      fmt::format("--older-than {0} needs a unit: {0}d is {0} days", trimmed(text)));
    const WallTime now = wall_time_now();
    const auto age = parse_age(text);
    const auto cutoff = age ? now - *age : parse_time(text, now);
    if (has_unit_m(text))
        throw refusal(
            "minutes and months are not taken, since one is easily read as the other. Six months are 180d");
    if (!cutoff) throw refusal("use an age such as 90d, 12w or 36h, or a date such as 2026-01-31");
    if (*cutoff > now) throw refusal("that is in the future");
    if (*cutoff > now - 1h) throw refusal("the least age is an hour");
    return *cutoff;
}

// An array task's link goes with its record.
void remove_link_to(const Folder& folder, const std::string& name, const Record& record) {
    if (!record.array) return;
    const std::string link = folder.prefix() + record.step_name() + ".json";
    if (!contains(link, "/") && folder.link_target(link) == name) unlinkat(folder.fd(), link.c_str(), 0);
}

// A writer that is killed leaves its draft behind.
void remove_drafts(const Root& root, const Selection& selection, WallTime cutoff) {
    std::vector<std::string> users = selection.users.empty() ? user_folders(root) : selection.users;
    if (!root.is_report_dir) users = {""};
    for (const std::string& user : users) {
        const auto folder = Folder::open(root, user);
        while (const auto entry = folder ? folder->next_entry(true) : std::nullopt)
            if (is_draft_file_name(entry->name) && entry->name.starts_with('.' + folder->prefix()) &&
                folder->modified_at(entry->name).value_or(cutoff) < cutoff)
                unlinkat(folder->fd(), entry->name.c_str(), 0);
    }
}

}  // namespace

ExitCode prune(const PruneOptions& options) {
    const WallTime cutoff = parse_cutoff(options.older_than);
    const Selection selection = Selection::from(options.selection, "");
    std::vector<Root> roots = find_roots(options.selection.dir);
    if (geteuid() != 0) roots.resize(1);  // the spool is root's
    uint64_t removed = 0;
    uint64_t refused = 0;
    scan_records(roots, selection, [&](const Folder& folder, const std::string& name, const Record& record) {
        // A copy under another name is one that somebody means to keep.
        if (!RecordName::parse(name) ||
            std::min(last_seen(record), folder.modified_at(name).value_or(cutoff)) >= cutoff)
            return;
        if (!options.dry_run && unlinkat(folder.fd(), name.c_str(), 0) != 0) {
            const std::string cause = error_text();
            note(fmt::format("cannot remove {}: {}", folder.path_of(name), cause));
            ++refused;
            return;
        }
        if (!options.dry_run) remove_link_to(folder, name, record);
        ++removed;
        if (options.dry_run || options.verbose) print(printable(folder.path_of(name), 4096) + '\n');
    });
    for (const Root& root : roots)
        if (!options.dry_run && selection.verdicts.empty()) remove_drafts(root, selection, cutoff);
    print(fmt::format("{} {} from before {} in {}.\n", options.dry_run ? "Would remove" : "Removed",
                      counted(removed, "record"), local_text(cutoff),
                      printable(describe_roots(roots), 4096)));
    return refused == 0 ? ExitCode::ok : ExitCode::trouble;
}

}  // namespace pmix_watch::cli
