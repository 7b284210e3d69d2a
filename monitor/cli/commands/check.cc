#include <fmt/core.h>

#include <algorithm>

#include "base/text.h"
#include "cli/base/terminal.h"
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

// A test that could not be made is no failure here, since most installations have no GPU.
ExitCode check_torch(const CheckOptions& options, const Site& site, const Results& of_host) {
    bool failed = false;
    const auto tell = [&](const Result& result) {
        failed |= result.grade == Result::Grade::fail;
        print(result_line(result));
        fflush(stdout);
    };
    std::ranges::for_each(of_host, tell);
    if (!failed && !check_training(options, site, tell)) return ExitCode::trouble;
    return failed ? ExitCode::negative : ExitCode::ok;
}

}  // namespace

ExitCode check(const CheckOptions& options) {
    const Site site = find_site();
    const bool has_option = srun_has_option();
    Results results = judge_this_host(site, plugin_problem(site), has_option);
    if (!options.torch.empty()) return check_torch(options, site, results);
    const Trial trial = run_trial(options, has_option);
    for (Result& result : judge_site(site, trial)) results.push_back(std::move(result));
    for (Result& result : judge_trial(trial)) results.push_back(std::move(result));

    for (const Result& result : results) print(result_line(result));
    print(policy_text(site, trial));
    print(times_table(trial.reports, options.verbose ? SIZE_MAX : usual_timed_nodes));
    if (trial.got_no_nodes) return ExitCode::trouble;
    return std::ranges::count(results, Result::Grade::fail, &Result::grade) > 0 ? ExitCode::negative
                                                                                : ExitCode::ok;
}

}  // namespace pmix_watch::cli
