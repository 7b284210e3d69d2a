#include "cli/commands/columns.h"

#include <fmt/core.h>

#include <algorithm>

#include "cli/base/failure.h"
#include "cli/base/terminal.h"
#include "cli/base/times.h"
#include "cli/records/selection.h"
#include "cli/records/stalls.h"
#include "model/names.h"

namespace pmix_watch::cli {
namespace {

template <auto member>
std::string text_of(const Record& record) {
    return record.*member;
}

template <auto member>
std::string number_of(const Record& record) {
    return std::to_string(record.*member);
}

template <auto member>
std::string name_of(const Record& record) {
    return std::string(name(record.*member));
}

template <auto member>
std::string stall_word(const Record& record) {
    return record.stall ? std::string(name((*record.stall).*member)) : "";
}

std::string raw_seconds(Millis duration) {
    return std::to_string(duration.count() / 1000);
}

Millis run_time(const Record& record) {
    return last_seen(record) - record.started_at;
}

std::string cause(const Record& record) {
    const bool has_one = !record.findings.empty() && record.findings.front().severity != Severity::info;
    return has_one ? record.findings.front().code : "";
}

template <std::string (*text)(Millis)>
std::string longest_length(const Record& record) {
    const Stall* stall = longest_stall(record);
    return stall == nullptr ? ""
                            : text(std::max({stall->duration, passed_lengths(record).longest(),
                                             unended_lengths(record).longest()}));
}

std::string longest_kind(const Record& record) {
    const Stall* stall = longest_stall(record);
    return stall != nullptr ? std::string(name(stall->kind)) : "";
}

std::string longest_cause(const Record& record) {
    const Stall* stall = longest_stall(record);
    return stall == nullptr ? "" : record.stall && stall == &*record.stall ? cause(record) : stall->cause;
}

std::string longest_suspects(const Record& record) {
    const Stall* stall = longest_stall(record);
    if (stall == nullptr) return "";
    return record.stall && stall == &*record.stall ? record.suspects.ranks
                                                   : stall->suspects.value_or(Who()).ranks;
}

constexpr Column columns[] = {
    {"JobID", "id", sacct_id},
    {"JobIDRaw", "raw_id", sacct_raw_id},
    {"Job", "job_id", [](const Record& record) { return std::to_string(record.id.job); }, true},
    {"Step", "step_id", [](const Record& record) { return record.id.step; }},
    {"Launch", "launch", [](const Record& record) { return std::to_string(record.id.launch); }, true},
    {"Restarts", "restart_count", number_of<&Record::restart_count>, true},
    {"JobName", "job_name", text_of<&Record::job_name>},
    {"User", "user", text_of<&Record::user>},
    {"UID", "uid", number_of<&Record::uid>, true},
    {"Cluster", "cluster", text_of<&Record::cluster>},
    {"Partition", "partition", text_of<&Record::partition>},
    {"Command", "command", text_of<&Record::command>},
    {"Launcher", "launcher", name_of<&Record::launcher>},
    {"NodeList", "nodes", text_of<&Record::nodes>},
    {"NNodes", "node_count", number_of<&Record::node_count>, true},
    {"NTasks", "rank_count", number_of<&Record::rank_count>, true},
    {"Start", "start", [](const Record& record) { return local_text(record.started_at); }},
    {"End", "end",
     [](const Record& record) { return record.ended_at ? local_text(*record.ended_at) : "Unknown"; }},
    {"Elapsed", "elapsed", [](const Record& record) { return elapsed_text(run_time(record)); }},
    {"ElapsedRaw", "elapsed_seconds", [](const Record& record) { return raw_seconds(run_time(record)); },
     true},
    {"Verdict", "verdict", name_of<&Record::verdict>},
    {"Action", "action", name_of<&Record::action>},
    {"Cause", "cause", cause},
    {"Summary", "summary",
     [](const Record& record) { return record.findings.empty() ? "" : record.findings[0].summary; }},
    {"Kind", "stall_kind", stall_word<&Stall::kind>},
    {"Phase", "stall_phase", stall_word<&Stall::phase>},
    {"StallRaw", "stall_seconds",
     [](const Record& record) { return record.stall ? raw_seconds(record.stall->duration) : ""; }, true},
    {"PastStalls", "past_stall_count", number_of<&Record::past_stall_count>, true},
    {"Suspects", "suspect_ranks",
     [](const Record& record) { return record.suspects.ranks + (record.suspects.truncated ? ",..." : ""); }},
    {"SuspectNodes", "suspect_nodes", [](const Record& record) { return record.suspects.nodes; }},
    {"MissingNodes", "missing_nodes", text_of<&Record::missing_nodes>},
    {"Account", "account", text_of<&Record::account>},
    {"QOS", "qos", text_of<&Record::qos>},
    {"WorkDir", "work_dir", text_of<&Record::work_dir>},
    {"StdOut", "output_file", text_of<&Record::output_file>},
    {"Runtime", "runtime", [](const Record& record) { return record.runtime; }},
    {"JobAction", "job_action", name_of<&Record::job_action>},
    {"Longest", "longest_stall", longest_length<elapsed_text>},
    {"LongestRaw", "longest_stall_seconds", longest_length<raw_seconds>, true},
    {"LongestKind", "longest_stall_kind", longest_kind},
    {"LongestCause", "longest_stall_cause", longest_cause},
    {"LongestSuspects", "longest_stall_suspects", longest_suspects},
};

Column parse_column(std::string_view item) {
    const auto parts = split(item, '%');
    const Column* known = std::find_if(std::begin(columns), std::end(columns), [&](const Column& column) {
        return lower_case(column.name) == lower_case(parts[0]) || column.json_key == parts[0];
    });
    if (known == std::end(columns))
        throw Failure(ExitCode::usage,
                      fmt::format("unknown field {}: --helpformat lists the fields", in_quotes(parts[0])));
    Column column = *known;
    if (parts.size() == 1) return column;
    const auto width = parse_number<int16_t>(parts[1]);
    if (!width || parts.size() > 2)
        throw Failure(ExitCode::usage,
                      fmt::format("bad width in {}: write it as JobName%30", in_quotes(item)));
    column.width = std::abs(*width);
    return column;
}

}  // namespace

std::span<const Column> all_columns() {
    return columns;
}

std::vector<Column> parse_columns(const std::vector<std::string>& format) {
    std::vector<Column> chosen;
    for (const std::string& item : list_items(format)) {
        if (lower_case(item) == "all")
            chosen.insert(chosen.end(), std::begin(columns), std::end(columns));
        else
            chosen.push_back(parse_column(item));
    }
    if (chosen.empty()) throw Failure(ExitCode::usage, "--format names no field: --helpformat lists them");
    return chosen;
}

}  // namespace pmix_watch::cli
