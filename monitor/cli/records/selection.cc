#include "cli/records/selection.h"

#include <fmt/core.h>
#include <unistd.h>

#include <algorithm>

#include "cli/base/failure.h"
#include "cli/base/lists.h"
#include "cli/base/system.h"
#include "cli/base/terminal.h"
#include "cli/base/times.h"
#include "cli/records/stalls.h"
#include "model/names.h"

namespace pmix_watch::cli {
namespace {

template <class T>
T or_fail(std::optional<T> value, std::string_view option, std::string_view text, std::string_view forms) {
    if (value) return std::move(*value);
    throw Failure(ExitCode::usage, fmt::format("bad {} {}: use {}", option, in_quotes(text), forms));
}

std::vector<std::string> chosen_users(const SelectionOptions& options) {
    std::vector<std::string> users = list_items(options.users);
    // As with sacct, root sees everybody, and a job id finds its job whoever owns it.
    if (options.all_users || (users.empty() && (getuid() == 0 || !options.jobs.empty()))) return {};
    if (users.empty()) users.push_back(std::to_string(getuid()));
    for (std::string& user : users) {
        if (contains(user, "/") || user.starts_with('.'))
            throw Failure(ExitCode::usage,
                          fmt::format("bad --user {}: use a name or a uid", in_quotes(user)));
        if (const auto uid = parse_number<uid_t>(user)) user = account_name(*uid).value_or(user);
    }
    return sorted_unique(std::move(users));
}

template <class T>
bool allows(const std::vector<T>& choices, const T& value) {
    return choices.empty() || std::find(choices.begin(), choices.end(), value) != choices.end();
}

}  // namespace

std::vector<std::string> list_items(const std::vector<std::string>& lists) {
    std::vector<std::string> items;
    for (const std::string& list : lists) {
        items.emplace_back();
        bool bracketed = false;
        for (const char letter : list) {
            bracketed = letter == '[' || (bracketed && letter != ']');
            if (!bracketed && contains(", \t\n", {&letter, 1}))
                items.emplace_back();
            else if (letter != ' ')
                items.back() += letter;
        }
    }
    std::erase(items, "");
    return items;
}

Selection Selection::from(const SelectionOptions& options, std::string_view usual_start) {
    Selection selection{.users = chosen_users(options),
                        .partitions = list_items(options.partitions),
                        .limit_reached = options.limit_reached};
    selection.jobs = mapped(list_items(options.jobs), JobSpec::parse_or_fail);
    for (const std::string& nodes : list_items(options.nodes))
        selection.nodes.insert(
            or_fail(NodeSet::parse(nodes), "--nodelist", nodes, "a host list, such as n[1-4]"));
    for (const std::string& word : list_items(options.verdicts))
        selection.verdicts.push_back(or_fail(named<Verdict>(lower_case(word)), "--verdict", word,
                                             "any of " + std::string(names_of<Verdict>)));

    const WallTime now = wall_time_now();
    const bool unbounded = options.start.empty() && options.end.empty() && selection.jobs.empty();
    const std::string_view start = unbounded ? usual_start : options.start;
    if (!start.empty()) selection.start = or_fail(parse_time(start, now), "--starttime", start, time_forms);
    if (!options.end.empty())
        selection.end = or_fail(parse_time(options.end, now), "--endtime", options.end, time_forms);
    if (selection.start && selection.end && *selection.end < *selection.start)
        throw Failure(ExitCode::usage, fmt::format("the end, {}, is before the start, {}",
                                                   local_text(*selection.end), local_text(*selection.start)));
    return selection;
}

bool Selection::matches(const Record& record) const {
    const auto has_record = [&](const JobSpec& job) { return job.matches(record); };
    return (jobs.empty() || std::ranges::any_of(jobs, has_record)) && allows(users, record.user) &&
           allows(partitions, record.partition) && allows(verdicts, record.verdict) &&
           (!limit_reached || reached_limit(record)) && (!start || last_seen(record) >= *start) &&
           (!end || record.started_at <= *end) &&
           (nodes.empty() || nodes.overlaps(NodeSet::listed(record.nodes)));
}

}  // namespace pmix_watch::cli
