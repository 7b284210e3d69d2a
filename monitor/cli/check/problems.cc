#include "cli/check/problems.h"

#include <fmt/core.h>

#include "model/names.h"

namespace pmix_watch::cli {

Results graded(std::string_view subject, const Problems& problems, const std::string& remedy,
               std::string if_none) {
    Results results;
    for (const auto& [problem, nodes] : problems)
        results.push_back(
            {Grade::fail, subject, nodes.empty() ? problem : nodes.text() + ": " + problem, remedy});
    if (results.empty() && !if_none.empty()) results.push_back({Grade::pass, subject, std::move(if_none)});
    return results;
}

Results joined(const std::vector<Results>& parts) {
    Results all;
    for (const Results& part : parts) all.insert(all.end(), part.begin(), part.end());
    return all;
}

Problems problems_of(const Trial& trial, const std::function<std::string(const NodeReport&)>& problem_of) {
    Problems problems;
    for (const auto& [node, report] : trial.reports)
        if (const std::string problem = report.contains(key::surveyed) ? problem_of(report) : "";
            !problem.empty())
            problems[problem].insert(node);
    return problems;
}

Problems problems_under(const Trial& trial, const char* key) {
    return problems_of(trial, [&](const NodeReport& report) { return value_in(report, key); });
}

Problems findings_of(const Record& record, Code code) {
    Problems problems;
    for (const Finding& finding : record.findings)
        for (const auto& [name, value] : finding.evidence)
            if (is_any_of(finding, {code}))
                problems[name == "error" ? value : fmt::format("{}: {}", name, value)] =
                    NodeSet::listed(finding.who.nodes);
    return problems;
}

}  // namespace pmix_watch::cli
