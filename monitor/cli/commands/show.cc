#include <fmt/core.h>
#include <unistd.h>

#include <algorithm>

#include "base/text.h"
#include "cli/base/lists.h"
#include "cli/base/system.h"
#include "cli/commands/commands.h"
#include "cli/records/lookup.h"
#include "cli/show/page.h"
#include "cli/show/story.h"
#include "cli/show/text_report.h"

namespace pmix_watch::cli {
namespace {

FoundRecord load_file(const std::string& path) {
    const bool looks_like_a_file = contains(path, "/") || path.ends_with(".json") || path == "-";
    if (!looks_like_a_file && access(path.c_str(), F_OK) != 0)
        throw Failure(ExitCode::usage, fmt::format("{} is neither a file nor a job id, such as {}",
                                                   in_quotes(path), job_forms));
    try {
        return {load_named_file(path)};
    } catch (const BadRecord& bad) {
        throw Failure(ExitCode::negative, fmt::format("cannot show {}: {}", path, bad.what()));
    }
}

std::string why_no_record(const JobSpec& job, const std::vector<Root>& roots) {
    const std::string text = fmt::format("no record of {} in {}", job.text(), describe_roots(roots));
    if (ask_controller(job, "%T") == "RUNNING")
        return fmt::format("{}. The job is still running: try pmix-watch status {}", text, job.text());
    return text + ". Only watched steps have one, and only their owner and the site's staff can read it";
}

std::vector<FoundRecord> find_records(const JobSpec& job, const std::string& dir,
                                      const Accounting& accounting) {
    std::vector<Root> roots = find_roots(dir);
    std::vector<FoundRecord> found = look_up(roots, job, accounting);
    if (found.empty() && !roots.front().is_report_dir) {
        const std::string work_dir =
            accounting.empty() ? ask_controller(job, "%Z") : accounting.front().work_dir;
        if (work_dir.starts_with('/')) {
            roots.push_back({work_dir, false});
            found = look_up({roots.back()}, job, accounting);
        }
    }
    if (found.empty()) throw Failure(ExitCode::negative, why_no_record(job, roots));
    return found;
}

void hide_earlier_runs(std::vector<FoundRecord>& records) {
    const auto is_earlier = [](const FoundRecord& found) { return found.earlier_run; };
    if (std::ranges::all_of(records, is_earlier)) return;
    if (const size_t count = std::erase_if(records, is_earlier))
        note(fmt::format("the job was requeued; --duplicates adds {} of earlier runs",
                         counted(count, "record")));
}

// Of several steps, those that went well get one line each, after the others.
void print_text(const std::vector<FoundRecord>& records, const Accounting& accounting) {
    std::vector<std::string> reports;
    std::string brief;
    for (const FoundRecord& found : records) {
        if (records.size() > 1 && found.record.verdict == Verdict::healthy)
            brief += headline(found.record) + '\n';
        else
            reports.push_back(full_text(found, found.earlier_run ? Accounting() : accounting));
    }
    if (!brief.empty()) reports.push_back(brief);
    print(join(reports, "\n"));
}

void write_page(const std::string& path, const std::vector<FoundRecord>& records,
                const Accounting& accounting) {
    auto shown = mapped(records, [](const FoundRecord& found) { return &found.record; });
    std::stable_partition(shown.begin(), shown.end(),
                          [](const Record* record) { return record->verdict != Verdict::healthy; });
    write_file(path, html_page(shown, accounting));
}

}  // namespace

ExitCode show(const ShowOptions& options) {
    // A file may come from another cluster, whose job ids mean nothing to this one's accounting.
    const auto job = JobSpec::parse(options.target);
    const Accounting accounting = job ? ask_accounting(*job) : Accounting();
    std::vector<FoundRecord> records =
        job ? find_records(*job, options.dir, accounting) : std::vector{load_file(options.target)};
    if (!options.duplicates) hide_earlier_runs(records);

    if (!options.html.empty()) write_page(options.html, records, accounting);
    if (options.json)
        for (const FoundRecord& found : records) print(ascii_json(found.json));
    if (options.html.empty() && !options.json) print_text(records, accounting);
    return ExitCode::ok;
}

}  // namespace pmix_watch::cli
