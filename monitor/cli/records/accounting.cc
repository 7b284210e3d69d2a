#include "cli/records/accounting.h"

#include <fmt/core.h>

#include "base/text.h"
#include "cli/base/system.h"
#include "cli/base/terminal.h"

namespace pmix_watch::cli {

Accounting ask_accounting(const JobSpec& job) {
    // sacct, unlike libslurm's database calls, is the same in every release.
    const Output output = run_program({"sacct", "--noheader", "--parsable2", "--jobs=" + job.job_text(),
                                       "--format=JobIDRaw,User,State,ExitCode,WorkDir"});
    if (output.timed_out) note("sacct does not answer, so accounting is left out");
    Accounting accounting;
    for (const std::string_view line : split(output.out, '\n')) {
        const auto cells = split(line, '|');
        const auto id = cells.size() >= 5 ? JobSpec::parse(cells[0]) : std::nullopt;
        if (!id) continue;
        // If slurmdbd hears of a job's end before its start, it has root's job in no directory for a while.
        const bool is_stub = cells[1] == "root" && cells[4].empty();
        accounting.push_back({*id, is_stub ? "" : printable(cells[1]), printable(cells[2]),
                              printable(cells[3]), std::string(cells[4].begin(), line.end())});
    }
    return accounting;
}

std::string describe_accounting(const Accounting& accounting, const Record& record) {
    const auto find = [&](const std::optional<std::string>& step) -> const AccountingLine* {
        for (const AccountingLine& line : accounting)
            if (line.raw_id.job == record.id.job && line.raw_id.step == step) return &line;
        return nullptr;
    };
    const auto describe = [](const AccountingLine& line) {
        return line.state == "RUNNING" ? line.state
                                       : fmt::format("{}, exit code {}", line.state, line.exit_code);
    };
    const AccountingLine* job = find(std::nullopt);
    const AccountingLine* step = find(record.id.step);
    if (job == nullptr || job->user != record.user) return {};
    return (step != nullptr ? "step " + describe(*step) + "; " : "") + "job " + describe(*job);
}

std::string ask_controller(const JobSpec& job, std::string_view squeue_format) {
    const Output output = run_program({"squeue", "--noheader", "--states=all", "--jobs=" + job.job_text(),
                                       "--format=" + std::string(squeue_format)});
    return std::string(split(output.out, '\n').front());
}

}  // namespace pmix_watch::cli
