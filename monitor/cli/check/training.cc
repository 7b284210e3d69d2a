#include "cli/check/training.h"

#include <fmt/core.h>

#include "base/text.h"

namespace pmix_watch::cli {
namespace {

using std::chrono::seconds;
using Grade = Result::Grade;

constexpr seconds limit(5);
// For the hang, its kill as `busy`, and Slurm's own work.
constexpr seconds time_to_run(90);

struct Job {
    std::string_view name;  // as probe/training.py knows it
    std::string_view what;
    bool hangs = true;
    std::string_view suspects;  // empty if any will do
};
constexpr Job jobs[] = {
    {"healthy", "a job in which one rank works alone for a while", false},
    {"asleep", "a rank that never reaches an all_reduce", true, "1"},
    {"first", "a rank that misses the first collective", true, "1"},
    {"crossed", "ranks that wait in different groups"},
};

struct Run {
    Output output;
    std::map<std::string, std::string> said;  // by the script
    std::optional<Record> record;
};

std::vector<std::string> command_for(const CheckOptions& options, const Job& job, seconds start_up,
                                     seconds wait) {
    // Ranks finish their imports far apart, which is no hang.
    std::vector<std::string> words{
        "srun",
        "--job-name=pmix-watch-check",
        "--export=ALL",
        "--mpi=none",
        "--kill-on-bad-exit=1",
        "--ntasks=2",
        fmt::format("--pmix-watch={},idle={},busy={},outside=never,asleep=never,action=kill,nccl=kill",
                    limit.count(), limit.count(), start_up.count())};
    const std::string allocation = options.job.empty() ? variable("SLURM_JOB_ID") : options.job;
    if (allocation.empty())
        words.insert(words.end(), {fmt::format("--immediate={}", wait.count()),
                                   fmt::format("--time={}", (2 * start_up + time_to_run).count() / 60 + 1)});
    else
        words.insert(words.end(), {"--jobid=" + allocation, "--overlap"});
    words.push_back("--nodes=" + (options.node_count.empty() ? "1-2" : options.node_count));
    for (const auto& [option, value] : {std::pair("--nodelist=", options.node_list),
                                        {"--partition=", options.partition},
                                        {"--account=", options.account}})
        if (!value.empty()) words.push_back(option + value);
    words.insert(words.end(), options.srun_options.begin(), options.srun_options.end());
    words.insert(words.end(), {options.torch, helper_path("training.py"), std::string(job.name),
                               std::to_string(limit.count())});
    return words;
}

Run run(const CheckOptions& options, const Site& site, const Job& job) {
    const seconds start_up = duration_option("--timeout", options.timeout),
                  wait = duration_option("--wait", options.wait);
    Run run{run_program(command_for(options, job, start_up, wait), wait + 2 * start_up + time_to_run)};
    for (const std::string_view line : split(run.output.out, '\n'))
        if (const auto said = words(line); said.size() == 3 && said[0] == "pmix-watch-check")
            run.said.emplace(said[1], printable(said[2], 64));
    // A hang that was made on purpose must not count against its node.
    if (run.said.contains("step"))
        run.record =
            take_record(site.settings.report_dir, run.said["step"], [](const Record&) { return false; });
    return run;
}

// Python's exception says most, and after it srun's first complaint.
std::string last_error(const Output& output) {
    const auto lines = split(output.err, '\n');
    for (const std::string_view mark : {"Error: ", "error: "})
        for (const std::string_view line : lines)
            if (contains(line, mark)) return printable(trimmed(line));
    return "it printed no error";
}

// Empty if all is as it should be.
std::string fault_in(const Run& run, const Job& job) {
    if (run.output.timed_out) return "was never ended";
    if (!run.record) return "left no record";
    const bool was_killed = run.record->action == ActionTaken::killed;
    if (!job.hangs && was_killed) return "was killed";
    if (!job.hangs && !run.output.succeeded) return "failed: " + last_error(run.output);
    if (!job.hangs) return run.record->runtime == "torch" ? "" : "was not seen to communicate";
    if (!was_killed) return "was not killed: " + last_error(run.output);
    if (!run.said.contains("hangs")) return "was killed before its hang";
    const std::string& suspects = run.record->suspects.ranks;
    if (job.suspects.empty() || suspects == job.suspects) return "";
    return "was killed, but " + (suspects.empty() ? "no rank was named" : "the suspects were " + suspects);
}

std::string outcome_of(const Job& job) {
    if (!job.hangs) return "was left alone";
    return job.suspects.empty() ? "were killed" : "was killed and named";
}

}  // namespace

bool check_training(const CheckOptions& options, const Site& site,
                    const std::function<void(const Result&)>& tell) {
    std::map<std::string, std::string> installation;
    bool all_passed = true;
    for (const Job& job : jobs) {
        const Run done = run(options, site, job);
        if (!done.said.contains("backend")) {
            tell({Grade::fail, "torch",
                  fmt::format("{} did not start a group of two ranks: {}", in_quotes(options.torch),
                              last_error(done.output)),
                  "name a Python that has PyTorch on the nodes, and ask for two tasks' resources"});
            return !got_no_nodes(done.output);
        }
        if (installation.empty())
            tell({Grade::pass, "torch",
                  fmt::format("PyTorch {} runs two ranks on {}", done.said.at("version"),
                              done.said.at("backend"))});
        installation = done.said;
        const std::string fault = fault_in(done, job);
        all_passed &= fault.empty();
        tell({fault.empty() ? Grade::pass : Grade::fail, job.name,
              fmt::format("{} {}", job.what, fault.empty() ? outcome_of(job) : fault),
              "use action=warn with this installation, and report this output"});
    }
    if (!all_passed)
        tell({Grade::fail, "nccl=kill", "cannot be trusted with this installation", "leave it off"});
    else if (installation["backend"] == "nccl")
        tell({Grade::pass, "nccl=kill", "can be trusted with this installation"});
    else
        tell({Grade::skip, "nccl=kill",
              "was not tried, since the ranks have no GPU each; ask for two, as with -- --gpus=2"});
    return true;
}

}  // namespace pmix_watch::cli
