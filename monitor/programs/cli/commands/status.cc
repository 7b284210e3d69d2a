#include <fmt/core.h>

#include "base/text.h"
#include "programs/cli/base/times.h"
#include "programs/cli/commands/commands.h"
#include "programs/cli/show/story.h"
#include "programs/cli/show/text_report.h"
#include "programs/cli/status/client.h"

namespace pmix_watch::cli {
namespace {

// An array task runs under a job id of its own.
uint32_t raw_job_id(const JobSpec& job) {
    if (!job.tasks) return job.job;
    if (job.tasks->size() != 1) throw Failure(ExitCode::usage, "status takes one array task at a time");
    if (const auto id = parse_number<uint32_t>(trimmed(ask_controller(job, "%A")))) return *id;
    throw Failure(ExitCode::negative, fmt::format("job {} is not running", job.job_text()));
}

std::string status_text(const Record& record) {
    const std::string launch =
        fmt::format("\n{} on {}, started {} ago.\n", counted(record.rank_count, "rank"),
                    printable(record.nodes, 200), rounded_text(record.updated_at - record.started_at));
    return diagnosis_text(record) + advice_text(record) + launch;
}

}  // namespace

ExitCode status(const StatusOptions& options) {
    const JobSpec job = JobSpec::parse_or_fail(options.target);
    const StatusReply reply = ask_status(raw_job_id(job), job.step);
    if (reply.records.empty()) throw Failure(ExitCode::negative, reply.error);

    std::vector<std::string> reports;
    for (const std::string& json : reply.records) {
        try {
            const Record record = parse_record(json, Detail::everything);
            if (record.id.launch != job.launch.value_or(record.id.launch)) continue;
            reports.push_back(options.json ? ascii_json(json) : status_text(record));
        } catch (const BadRecord& bad) {
            note_skipped("an answer", bad.what());
        }
    }
    if (!reply.error.empty()) note(reply.error);
    if (reports.empty()) throw Failure(ExitCode::negative, fmt::format("no answer for {}", job.text()));
    print(join(reports, options.json ? "" : "\n"));
    return ExitCode::ok;
}

}  // namespace pmix_watch::cli
