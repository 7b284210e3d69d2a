#include "cli/records/job_spec.h"

#include <fmt/core.h>

#include "base/text.h"
#include "cli/base/failure.h"
#include "cli/base/terminal.h"
#include "record/paths.h"

namespace pmix_watch::cli {
namespace {

// "3", "[1-9,12]", or squeue's "[1-9%2]".
std::optional<RangeSet> parse_tasks(std::string_view text) {
    if (text.starts_with('[') && text.ends_with(']'))
        text = text.substr(1, std::min(text.find('%'), text.size() - 1) - 1);
    return text.empty() ? std::nullopt : RangeSet::parse(text);
}

bool parse_job(std::string_view text, JobSpec& spec) {
    const size_t mark = text.find_first_of("_+");
    spec.job = parse_number<uint32_t>(text.substr(0, mark)).value_or(0);
    if (spec.job == 0 || mark == std::string_view::npos) return spec.job != 0;
    if (text[mark] == '_') return (spec.tasks = parse_tasks(text.substr(mark + 1))).has_value();
    const auto component = parse_number<uint8_t>(text.substr(mark + 1));
    spec.component = component.value_or(0);
    return component.has_value();
}

// The components of a heterogeneous step, "0+1", share one record.
std::optional<std::string> parse_step(std::string_view text) {
    if (text == "batch" || text == "interactive" || text == "extern") return std::string(text);
    const auto parts = split(text, '+');
    const auto number = parse_number<uint32_t>(parts.front());
    if (!number || parts.size() > 2 || !parse_number<uint32_t>(parts.back())) return std::nullopt;
    return std::to_string(*number);
}

}  // namespace

std::optional<JobSpec> JobSpec::parse(std::string_view text) {
    const std::string lower = lower_case(trimmed(text));
    const auto parts = split(lower, '.');
    JobSpec spec;
    if (parts.size() > 3 || !parse_job(parts[0], spec)) return std::nullopt;
    if (parts.size() > 1) spec.step = parse_step(parts[1]);
    if (parts.size() > 2) spec.launch = parse_number<uint32_t>(parts[2]);
    if ((parts.size() > 1 && !spec.step) || (parts.size() > 2 && !spec.launch)) return std::nullopt;
    return spec;
}

JobSpec JobSpec::parse_or_fail(std::string_view text) {
    if (const auto spec = parse(text)) return *spec;
    throw Failure(ExitCode::usage, fmt::format("{} is not a job id, such as {}", in_quotes(text), job_forms));
}

std::string JobSpec::job_text() const {
    if (!tasks) return std::to_string(job);
    return tasks->size() == 1 ? fmt::format("{}_{}", job, tasks->text())
                              : fmt::format("{}_[{}]", job, tasks->text());
}

std::string JobSpec::text() const {
    return job_text() + (component != 0 ? fmt::format("+{}", component) : "") + (step ? '.' + *step : "") +
           (launch ? fmt::format(".{}", *launch) : "");
}

bool JobSpec::matches(const Record& record) const {
    if ((step && *step != record.id.step) || (launch && *launch != record.id.launch)) return false;
    const bool in_array = record.array && record.array->first == job;
    if (tasks) return in_array && tasks->contains(record.array->second);
    return record.id.job == job || record.id.job == job + component || (in_array && !step);
}

std::optional<RecordName> RecordName::parse(std::string_view file_name) {
    constexpr std::string_view suffix = ".json";
    if (!file_name.ends_with(suffix)) return std::nullopt;
    file_name.remove_suffix(suffix.size());
    if (file_name.starts_with(working_directory_prefix))
        file_name.remove_prefix(working_directory_prefix.size());
    const size_t run = file_name.rfind(".run");
    const bool earlier = run != std::string_view::npos && parse_number<uint32_t>(file_name.substr(run + 4));
    const auto id = JobSpec::parse(earlier ? file_name.substr(0, run) : file_name);
    if (!id || !id->step) return std::nullopt;
    return RecordName{*id, earlier};
}

std::string sacct_id(const Record& record) {
    if (!record.array) return sacct_raw_id(record);
    return fmt::format("{}_{}.{}", record.array->first, record.array->second, record.id.step);
}

std::string sacct_raw_id(const Record& record) {
    return fmt::format("{}.{}", record.id.job, record.id.step);
}

}  // namespace pmix_watch::cli
