#include <fmt/core.h>

#include <algorithm>

#include "base/text.h"
#include "cli/base/terminal.h"
#include "cli/check/problems.h"
#include "cli/check/results.h"
#include "cli/check/site_settings.h"
#include "cli/check/training.h"

namespace pmix_watch::cli {
namespace {

constexpr size_t usual_timed_nodes = 16;

std::string result_line(const Result& result) {
    const std::string text = fmt::format("  {:10}  {}", result.subject, printable(result.text, 2000));
    switch (result.grade) {
        case Result::Grade::pass: return painted("PASS", Colour::green) + text + '\n';
        case Result::Grade::skip: return painted("SKIP", Colour::yellow) + text + '\n';
        default: return painted("FAIL", Colour::red) + text + ". Remedy: " + result.remedy + '\n';
    }
}

// A test that could not be made is no failure, since most installations have no GPU and many no hook.
ExitCode exit_code_of(const Results& results) {
    return std::ranges::count(results, Result::Grade::fail, &Result::grade) > 0 ? ExitCode::negative
                                                                                : ExitCode::ok;
}

ExitCode check_torch(const CheckOptions& options, const Site& site, const Results& of_host) {
    Results told;
    const auto tell = [&](const Result& result) {
        told.push_back(result);
        print(result_line(result));
        fflush(stdout);
    };
    std::ranges::for_each(of_host, tell);
    if (exit_code_of(told) == ExitCode::ok && !check_training(options, site, tell)) return ExitCode::trouble;
    return exit_code_of(told);
}

}  // namespace

ExitCode check(const CheckOptions& options) {
    const Site site = find_site();
    const bool has_option = srun_has_option();
    const Results of_host = judge_this_host(site, plugin_problem(site), has_option);
    if (!options.torch.empty()) return check_torch(options, site, of_host);
    const Trial trial = run_trial(options, has_option);
    const Results results = joined({of_host, judge_site(site, trial), judge_trial(trial)});

    for (const Result& result : results) print(result_line(result));
    print(policy_text(site, trial));
    print(times_table(trial.reports, options.verbose ? SIZE_MAX : usual_timed_nodes));
    return trial.got_no_nodes ? ExitCode::trouble : exit_code_of(results);
}

}  // namespace pmix_watch::cli
