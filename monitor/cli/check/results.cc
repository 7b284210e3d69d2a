#include "cli/check/results.h"

#include <fmt/core.h>

#include <algorithm>

#include "base/text.h"
#include "cli/base/terminal.h"
#include "cli/check/problems.h"

namespace pmix_watch::cli {
namespace {

constexpr const char* plugin_remedy =
    "install the build for this Slurm release there, and name it once in plugstack.conf";

std::string srun_complaint(const Trial& trial) {
    const auto lines = split(trimmed(trial.srun_errors), '\n');
    const auto error = std::ranges::find_if(lines, [](auto line) { return contains(line, "error:"); });
    return printable(trimmed(error != lines.end() ? *error : lines.back()), 300);
}

Results judge_launch(const Trial& trial) {
    NodeSet answered;
    for (const auto& [node, report] : trial.reports)
        if (report.contains(key::surveyed)) answered.insert(node);
    Problems problems;
    if (const NodeSet silent = trial.nodes.without(answered); answered.empty() || !silent.empty())
        problems["the probe did not answer: " + srun_complaint(trial)] = silent;
    return graded(
        "launch", problems,
        "ask for nodes that are free, install pmix-watch at the same path on each, and look for a hung "
        "file system or name server",
        "a task ran on each of " + answered.text());
}

Results judge_plugin(const Trial& trial) {
    const auto problem_of = [](const NodeReport& report) -> std::string {
        const std::string version = value_in(report, key::version);
        const std::string cause = value_in(report, key::not_loaded);
        if (version.empty()) return "not loaded" + (cause.empty() ? "" : ": " + cause);
        return version == PMIX_WATCH_VERSION
                   ? ""
                   : "version " + version + ", but this command is " PMIX_WATCH_VERSION;
    };
    return graded("plugin", problems_of(trial, problem_of), plugin_remedy,
                  "version " PMIX_WATCH_VERSION " is loaded on every node");
}

Results judge_report_dir(const Trial& trial) {
    Problems problems = problems_under(trial, key::report_dir_problem);
    const Problems dirs = problems_of(trial, [](const NodeReport& report) {
        const std::string dir = value_in(report, key::report_dir);
        return dir.empty() ? "report_dir is not set" : "report_dir is " + dir;
    });
    if (dirs.size() > 1) problems.insert(dirs.begin(), dirs.end());
    if (problems.empty() && !trial.record) {
        if (problems_under(trial, key::version).empty())
            return {{Grade::skip, "report_dir", "no node has the plugin"}};
        problems["the step's record did not arrive in " + trial.record_place];
    }
    return graded(
        "report_dir", problems,
        "use one directory that all hosts share, with mode 1777 if root is squashed there; slurmd's log "
        "says whether the monitor ran",
        "the step's record arrived in " + trial.record_place);
}

Results judge_monitors(const Trial& trial) {
    if (!trial.record)
        return {{Grade::skip, "monitors", "they, the nodes' settings and the kernel need the step's record"}};
    Problems silent;
    if (!trial.record->missing_nodes.empty())
        silent["no monitor answered"] = NodeSet::listed(trial.record->missing_nodes);
    return joined({graded("monitors", silent, "see slurmd's log there, and install the whole package",
                          "every node's monitor answered"),
                   graded("settings", findings_of(*trial.record, Code::bad_site_setting),
                          "correct the line in plugstack.conf there; until then no step is killed",
                          "they parse on the nodes"),
                   graded("kernel", findings_of(*trial.record, Code::not_observable),
                          "lift what forbids it, or use Linux 4.18 or later with perf events, hardware "
                          "breakpoints and sock_diag; until then stalls are only warned of",
                          "the monitors' self-test passed")});
}

Results judge_names(const Trial& trial) {
    Problems problems = problems_under(trial, key::name_problem);
    std::map<std::string, Problems> answers_by_name;
    for (const auto& [node, report] : trial.reports)
        for (const auto& [name, address] : report)
            if (name.starts_with(key::address_of))
                answers_by_name[name.substr(key::address_of.size())][address.empty() ? "unknown" : address]
                    .insert(node);
    for (const auto& [name, answers] : answers_by_name) {
        std::vector<std::string> views;
        for (const auto& [address, nodes] : answers) views.push_back(address + " on " + nodes.text());
        if (views.size() > 1) problems[name + " is " + join(views, ", but ")];
    }
    return graded(
        "names", problems,
        "give each node one name and one address that is not loopback, in every hosts file and in DNS",
        "the nodes agree on each other's addresses");
}

Results judge_pmix(const Trial& trial) {
    Problems problems = problems_of(trial, [](const NodeReport& report) -> std::string {
        for (const std::string call : key::pmix_calls)
            if (!report.contains(call))
                return call + (report.contains(key::pmix_error) ? " failed: " + report.at(key::pmix_error)
                                                                : " did not finish");
        return {};
    });
    if (!trial.step_succeeded && problems.empty()) problems[srun_complaint(trial)];
    const bool explained = trial.record && !trial.record->findings.empty() &&
                           trial.record->findings[0].severity == Severity::error;
    std::string remedy =
        "see that `srun --mpi=list` has pmix, and that the nodes can reach each other's high TCP ports";
    if (explained) remedy += "; see also pmix-watch show " + trial.record->id.text();
    return graded("pmix", problems, remedy,
                  "init, put, fence and get worked across " + counted(trial.reports.size(), "node"));
}

}  // namespace

Results judge_this_host(const Site& site, const std::string& plugin_problem, bool srun_has_option) {
    if (!srun_has_option || !plugin_problem.empty())
        return {{Grade::fail, "this host",
                 plugin_problem.empty() ? "srun lacks the option --pmix-watch" : plugin_problem,
                 plugin_remedy}};
    Problems errors;
    for (const std::string& error : site.errors) errors[site.plugstack + ": " + error];
    return graded("this host", errors, "correct the line; until then no step is killed",
                  "srun has loaded the plugin");
}

Results judge_trial(const Trial& trial) {
    if (trial.reports.empty()) return judge_launch(trial);
    return joined({judge_launch(trial), judge_plugin(trial), judge_report_dir(trial), judge_monitors(trial),
                   judge_names(trial), judge_pmix(trial)});
}

std::string times_table(const Reports& reports, size_t most_nodes) {
    std::multimap<uint64_t, TableRow, std::greater<>> by_total;
    for (const auto& [node, report] : reports) {
        TableRow row = {node};
        uint64_t total = 0;
        for (const char* call : key::pmix_calls) {
            const auto micros = parse_number<uint32_t>(value_in(report, call));
            row.push_back(micros ? fmt::format("{:8.2f}", *micros / 1000.0) : fmt::format("{:>8}", '-'));
            total += micros.value_or(UINT32_MAX);
        }
        by_total.emplace(total, row);
    }
    std::vector<TableRow> rows = {{"PMIx, in ms"}};
    for (const char* call : key::pmix_calls) rows[0].push_back(fmt::format("{:>8}", call));
    for (const auto& [total, row] : by_total)
        if (rows.size() <= most_nodes) rows.push_back(row);
    return reports.empty() ? "" : '\n' + table(rows, "");
}

}  // namespace pmix_watch::cli
