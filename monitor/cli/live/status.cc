#include <fmt/core.h>

#include <atomic>
#include <thread>

#include "base/text.h"
#include "cli/base/times.h"
#include "cli/commands/columns.h"
#include "cli/commands/commands.h"
#include "cli/live/asking.h"
#include "cli/show/story.h"
#include "cli/show/text_report.h"
#include "slurm/api.h"
#include "slurm/jobs.h"

namespace pmix_watch::cli {
namespace {

std::string status_text(const Record& record) {
    const std::string launch =
        fmt::format("\n{} on {}, started {} ago.\n", counted(record.rank_count, "rank"),
                    printable(record.nodes, 200), rounded_text(record.updated_at - record.started_at));
    return diagnosis_text(record) + advice_text(record) + launch;
}

std::vector<StatusReply> ask_every_job() {
    constexpr size_t asked_at_once = 16;
    auto jobs = slurm::running_jobs();
    if (!jobs) throw Failure(ExitCode::trouble, "slurmctld does not answer");
    const auto is_foreign = [](const auto& job) { return getuid() != 0 && job.second != getuid(); };
    if (const auto foreign = std::ranges::find_if(*jobs, is_foreign);
        foreign != jobs->end() && !slurm::may_inspect(foreign->first))
        std::erase_if(*jobs, is_foreign);
    std::ranges::sort(*jobs);

    std::vector<StatusReply> replies(jobs->size());
    std::atomic<size_t> next = 0;
    std::vector<std::thread> askers;
    while (askers.size() < std::min(asked_at_once, replies.size()))
        askers.emplace_back([&] {
            for (size_t index = 0; (index = next++) < replies.size();)
                replies[index] = ask_monitors((*jobs)[index].first, std::nullopt, new_question());
        });
    for (std::thread& asker : askers) asker.join();
    return replies;
}

ExitCode status_of_all(bool as_json) {
    const std::vector<Column> columns =
        parse_columns({"JobID,User,JobName,NTasks,Verdict,Cause,Suspects,SuspectNodes"});
    std::vector<TableRow> rows(1);
    for (const Column& column : columns) rows[0].emplace_back(column.name);
    rows[0].emplace_back("LastProgress");
    for (const StatusReply& reply : ask_every_job()) {
        for (const std::string& reason : reply.unanswered) note(reason);
        for (const std::string& json : reply.records) try {
                const Record record = parse_record(json, Detail::outline);
                TableRow& row = rows.emplace_back();
                for (const Column& column : columns) row.push_back(printable(column.value(record), 40));
                row.push_back(record.since_progress ? rounded_text(*record.since_progress) + " ago" : "");
                if (as_json) print(ascii_json(json));
            } catch (const BadRecord& bad) {
                note_skipped("an answer", bad.what());
            }
    }
    if (rows.size() == 1) throw Failure(ExitCode::negative, "no job that you may ask runs a watched launch");
    if (!as_json) print(table(rows, ""));
    return ExitCode::ok;
}

}  // namespace

ExitCode status(const StatusOptions& options) {
    if (options.all) return status_of_all(options.json);
    if (options.target.empty())
        throw Failure(ExitCode::usage, "JOB is required, or -a for all; see pmix-watch status --help");
    const JobSpec job = JobSpec::parse_or_fail(options.target);
    const StatusReply reply = ask_monitors(raw_job_id(job), job.step, new_question());
    if (!reply.error.empty()) throw Failure(ExitCode::negative, reply.error);

    std::vector<std::string> reports;
    for (const auto& [record, json] : records_in(reply, job))
        reports.push_back(options.json ? ascii_json(json) : status_text(record));
    for (const std::string& reason : reply.unanswered) note(reason);
    if (reports.empty()) throw Failure(ExitCode::negative, fmt::format("no answer for {}", job.text()));
    print(join(reports, options.json ? "" : "\n"));
    return ExitCode::ok;
}

}  // namespace pmix_watch::cli
