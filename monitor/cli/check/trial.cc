#include "cli/check/trial.h"

#include <fmt/core.h>
#include <unistd.h>

#include <algorithm>
#include <filesystem>
#include <thread>

#include "base/text.h"
#include "cli/base/system.h"
#include "cli/base/terminal.h"
#include "cli/records/accounting.h"
#include "cli/records/folder.h"
#include "record/paths.h"
#include "wire/events.h"
#include "wire/requests.h"

namespace pmix_watch::cli {
namespace {

using std::chrono::seconds;

constexpr seconds launch_allowance(20);
constexpr seconds record_allowance(10);

// srun's options for one task on each node.
std::vector<std::string> placement(const CheckOptions& options, seconds timeout, seconds wait) {
    const std::string job = options.job.empty() ? variable("SLURM_JOB_ID") : options.job;
    std::string count = options.node_count;
    if (const auto listed = NodeSet::parse(options.node_list); count.empty() && listed && !listed->empty())
        count = std::to_string(listed->size());
    if (count.empty() && !job.empty()) count = trimmed(ask_controller(JobSpec::parse_or_fail(job), "%D"));

    std::vector<std::string> words = {"--nodes=" + (count.empty() ? "1-4" : count)};
    // Given a range, srun runs one task a node by itself. Told to, it would take the range's fewest nodes.
    if (parse_number<uint32_t>(count))
        words.insert(words.end(), {"--ntasks-per-node=1", "--ntasks=" + count});
    if (job.empty())
        words.insert(words.end(), {fmt::format("--immediate={}", wait.count()),
                                   fmt::format("--time={}", (timeout + launch_allowance).count() / 60 + 1)});
    else
        words.insert(words.end(), {"--jobid=" + job, "--overlap"});
    if (!options.node_list.empty()) words.push_back("--nodelist=" + options.node_list);
    if (!options.partition.empty()) words.push_back("--partition=" + options.partition);
    if (!options.account.empty()) words.push_back("--account=" + options.account);
    return words;
}

Output run_probe(const CheckOptions& options, bool has_option, bool with_pmix) {
    const seconds timeout = duration_option("--timeout", options.timeout);
    const seconds wait = duration_option("--wait", options.wait);
    // The probe ends itself in time, so the monitor never sees a stall that would count against a node.
    const std::string settings =
        fmt::format("timeout={},action=warn", (timeout + 2 * launch_allowance).count());
    setenv("SLURM_PMIX_WATCH", settings.c_str(), 1);
    setenv(hook_trial_variable, options.hook ? "yes" : "", 1);
    unsetenv("SLURM_PMIX_WATCH_VERSION");  // which a batch step has, and would hand to every node

    std::vector<std::string> command = placement(options, timeout, wait);
    command.insert(command.begin(), {"srun", "--job-name=pmix-watch-check", "--export=ALL",
                                     "--kill-on-bad-exit=0", "--mpi=" + (with_pmix ? options.mpi : "none")});
    if (has_option) command.push_back("--pmix-watch=" + settings);
    command.insert(command.end(), options.srun_options.begin(), options.srun_options.end());
    command.insert(command.end(), {helper_path("pmix-watch-probe"), std::to_string(timeout.count()),
                                   with_pmix ? "wireup" : "survey"});
    Output output = run_program(command, wait + timeout + launch_allowance);
    if (output.timed_out) output.err += "srun did not end in time\n";
    return output;
}

std::string first_value(const Reports& reports, const std::string& key) {
    for (const auto& [node, report] : reports)
        if (report.contains(key)) return report.at(key);
    return {};
}

NodeSet step_nodes(const Reports& reports, const std::string& asked_for) {
    const std::string told = first_value(reports, key::step_nodes);
    NodeSet nodes = NodeSet::listed(told.empty() ? asked_for : told);
    for (const auto& [node, report] : reports) nodes.insert(node);
    return nodes;
}

// The record of a step that ended well tells nobody anything afterwards, so it is removed.
void collect_record(Trial& trial, const Reports& reports) {
    const std::string report_dir = first_value(reports, key::report_dir);
    const Root root = report_dir.empty() ? Root{".", false} : Root{report_dir};
    trial.record_place = describe_roots({root});
    const auto has_plugin = [](const auto& entry) { return !value_in(entry.second, key::version).empty(); };
    if (std::ranges::none_of(reports, has_plugin)) return;
    trial.record = take_record(
        report_dir, first_value(reports, key::step),
        [](const Record& record) { return record.verdict != Verdict::healthy; },
        trial.tries_hook ? worker::time_for_a_hook : 0ms);
}

}  // namespace

seconds duration_option(std::string_view option, const std::string& text) {
    const auto duration = parse_duration(text);
    if (duration && *duration >= seconds(1)) return std::chrono::ceil<seconds>(*duration);
    throw Failure(ExitCode::usage, fmt::format("bad {} {}: use 1s or more, written as {}", option,
                                               in_quotes(text), duration_forms));
}

std::string helper_path(std::string_view name) {
    return std::filesystem::read_symlink("/proc/self/exe").parent_path().parent_path() /
           PMIX_WATCH_HELPER_DIR / name;
}

bool got_no_nodes(const Output& srun) {
    return contains(srun.err, "Unable to allocate resources");
}

std::optional<Record> take_record(const std::string& report_dir, const std::string& step,
                                  bool is_wanted_later(const Record&), Millis more_time) {
    const Root root = report_dir.empty() ? Root{".", false} : Root{report_dir};
    const std::string user = report_dir.empty() ? "" : user_name(getuid());
    for (const Instant end = Clock::now() + record_allowance + more_time; Clock::now() < end;
         std::this_thread::sleep_for(Millis(50))) {
        const auto folder = Folder::open(root, user);
        const std::string name = folder ? folder->prefix() + step + ".json" : "";
        if (!folder || !folder->has(name)) continue;
        try {
            Record record = folder->load(name, Detail::everything).record;
            if (!record.ended_at) continue;
            if (!is_wanted_later(record)) unlinkat(folder->fd(), name.c_str(), 0);
            return record;
        } catch (const BadRecord& bad) {
            note_skipped(folder->path_of(name), bad.what());
            break;
        }
    }
    return std::nullopt;
}

bool srun_has_option() {
    return contains(run_program({"srun", "--help"}).out, "--pmix-watch");
}

Trial run_trial(const CheckOptions& options, bool srun_has_option) {
    const Output output = run_probe(options, srun_has_option, true);
    Trial trial{.reports = parse_reports(output.out),
                .srun_errors = output.err,
                .step_succeeded = output.succeeded,
                .tries_hook = options.hook};
    trial.nodes = step_nodes(trial.reports, options.node_list);
    const auto is_surveyed = [](const auto& entry) { return entry.second.contains(key::surveyed); };
    const uint64_t surveyed = std::ranges::count_if(trial.reports, is_surveyed);
    trial.got_no_nodes = got_no_nodes(output);
    if (trial.got_no_nodes || (surveyed > 0 && surveyed == trial.nodes.size())) {
        collect_record(trial, trial.reports);
        return trial;
    }
    // A broken PMIx can take the step down early, and must not hide the other answers.
    CheckOptions same_nodes = options;
    if (!first_value(trial.reports, key::step_nodes).empty()) same_nodes.node_list = trial.nodes.text();
    const Output second = run_probe(same_nodes, srun_has_option, false);
    if (got_no_nodes(second) && trial.reports.empty())
        return {.srun_errors = second.err, .got_no_nodes = true};
    const Reports survey = parse_reports(second.out);
    trial.nodes.insert(step_nodes(survey, ""));
    collect_record(trial, survey);
    for (const auto& [node, report] : survey) trial.reports[node].insert(report.begin(), report.end());
    return trial;
}

}  // namespace pmix_watch::cli
