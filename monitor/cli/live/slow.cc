#include <fmt/core.h>

#include <thread>

#include "base/text.h"
#include "cli/base/terminal.h"
#include "cli/commands/commands.h"
#include "cli/live/asking.h"
#include "slurm/api.h"

namespace pmix_watch::cli {
namespace {

Millis duration_of(const std::string& text) {
    const auto duration = parse_duration(text);
    if (duration && *duration >= std::chrono::seconds(1) && *duration <= balance::longest_window)
        return *duration;
    throw Failure(ExitCode::usage, fmt::format("bad --for {}: use 1s to {}, written as {}", in_quotes(text),
                                               format_duration(balance::longest_window), duration_forms));
}

void wait_for_samples(uint32_t job, Millis duration) {
    constexpr Millis between_checks{10'000};
    Progress progress;
    const Instant start = Clock::now();
    for (Instant checked = start; Clock::now() < start + duration; std::this_thread::sleep_for(Millis(100))) {
        progress.show_time(elapsed(start, Clock::now()), duration);
        if (Clock::now() - checked < between_checks) continue;
        checked = Clock::now();
        if (slurm::job_is_over(job)) return;
    }
}

std::string answer_in(const Record& record) {
    if (!record.balance)
        return fmt::format(
            "Cannot tell whether step {} has a slow rank: no rank was seen to use MPI or a process group.\n",
            record.step_name());
    std::string text = join(record.balance->message, "\n") + '\n';
    if (!record.missing_nodes.empty())
        text += "No monitor answered on " + record.missing_nodes + ", so the ranks there are left out.\n";
    return text;
}

}  // namespace

ExitCode slow(const SlowOptions& options) {
    const JobSpec job = JobSpec::parse_or_fail(options.target);
    status::Question question = new_question();
    question.purpose = status::Purpose::start_sampling;
    question.duration = duration_of(options.duration);
    const uint32_t id = raw_job_id(job);
    const StatusReply start = ask_monitors(id, job.step, question);
    if (!start.error.empty()) throw Failure(ExitCode::negative, start.error);
    auto sampled = records_in(start, job);
    if (sampled.empty())
        throw Failure(ExitCode::negative, start.unanswered.empty() ? "no answer for " + job.text()
                                                                   : join(start.unanswered, "; "));
    for (const std::string& reason : start.unanswered) note(reason);

    wait_for_samples(id, question.duration);
    question.purpose = status::Purpose::fetch_samples;
    const StatusReply result = ask_monitors(id, job.step, question);
    for (const std::string& reason : result.unanswered) note(reason);
    std::vector<std::string> answers;
    for (const auto& [record, json] : records_in(result, job))
        if (std::erase_if(sampled, [name = record.id.text()](const auto& one) {
                return one.first.id.text() == name;
            }) > 0)
            answers.push_back(options.json ? ascii_json(json) : answer_in(record));
    for (const auto& [record, json] : sampled)
        note(fmt::format(
            "step {0} has ended or does not answer; `pmix-watch show {0}` has what was sampled until its end",
            record.step_name()));
    print(join(answers, options.json ? "" : "\n"));
    return answers.empty() ? ExitCode::negative : ExitCode::ok;
}

}  // namespace pmix_watch::cli
