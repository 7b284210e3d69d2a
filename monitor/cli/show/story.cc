#include "cli/show/story.h"

#include <fmt/core.h>

#include <algorithm>

#include "cli/base/lists.h"
#include "cli/base/times.h"
#include "cli/records/selection.h"
#include "model/names.h"
#include "record/describe.h"
#include "runtime/runtimes.h"

namespace pmix_watch::cli {
namespace {

std::string describe_stall(const Stall& stall) {
    return fmt::format("no progress for {} ({}, in phase {})", rounded_text(stall.duration), name(stall.kind),
                       name(stall.phase));
}

std::string describe_past_stall(const Stall& stall) {
    std::string text = (stall.started_at ? local_text(*stall.started_at) + ": " : "") +
                       describe_stall(stall) + (stall.limit_reached ? ", which was past its limit" : "");
    if (!stall.cause.empty()) text += ": " + stall.cause;
    if (const std::string who = describe_who(stall.suspects.value_or(Who())); !who.empty())
        text += ", " + who;
    if (!stall.place) return text;
    const std::string line = describe_line(*stall.place);
    return text + ", in " + describe_function(*stall.place) + (line.empty() ? "" : " at " + line);
}

std::string describe_cancel(const std::string& ended_by) {
    if (ended_by == "time_limit") return "was ended by the job's time limit";
    if (ended_by == "preemption") return "was preempted";
    if (ended_by == "node_failure") return "was ended, since a node of the job failed";
    if (ended_by == "requeue") return "was ended, since the job was requeued";
    return ended_by == "cancel" ? "was cancelled with its job" : "was cancelled from outside";
}

std::string outcome(const Record& record) {
    switch (record.verdict) {
        case Verdict::running: return "is running";
        case Verdict::healthy: return "was healthy";
        case Verdict::degraded: return "ended well, but was degraded";
        case Verdict::failed: return "failed";
        case Verdict::cancelled: return describe_cancel(record.ended_by);
        case Verdict::unknown: return "could not be judged";
        case Verdict::stalled: break;
    }
    if (record.job_action != JobAction::none)
        return record.job_action == JobAction::failed ? "stalled, and its job was failed"
                                                      : "stalled, and its job was requeued";
    if (record.action == ActionTaken::killed) return "stalled and was killed";
    if (record.stall && record.stall->limit_reached) return "stalled and would have been killed";
    return record.ended_at ? "stalled" : "is stalled";
}

std::string pairs_text(const std::map<std::string, std::string>& pairs, std::string_view between) {
    std::vector<std::string> parts;
    for (const auto& [key, value] : pairs)
        if (!value.empty()) parts.push_back(fmt::format("{}{}{}", key, between, value));
    return join(parts, ", ");
}

std::string describe_exits(const Record& record) {
    const auto describe = [](const ExitGroup& group) {
        std::string how = group.exit.text();
        if (group.who.count != 1 && how.starts_with("was ")) how.replace(0, 3, "were");
        return describe_ranks(group.who) + ' ' + how;
    };
    return join(mapped(record.exits, describe), "; ");
}

void add_wireup(const Record& record, std::vector<Event>& events) {
    const Wireup& wireup = record.wireup;
    if (wireup.directories) events.push_back({*wireup.directories, "the PMIx directories were ready"});
    if (wireup.first_connect) events.push_back({*wireup.first_connect, "the first rank connected"});
    if (!wireup.last_connect) return;
    const bool complete = wireup.connected >= record.rank_count;
    events.push_back(
        {wireup.last_connect->first,
         fmt::format("{}{} of {} had connected, the last on {}", complete ? "" : "only ", wireup.connected,
                     counted(record.rank_count, "rank"), wireup.last_connect->second),
         !complete});
}

std::string_view launcher_of(const Record& record) {
    const GroupRuntime* runtime = record.id.step == "batch" ? runtime_named(record.runtime) : nullptr;
    return runtime != nullptr ? runtime->words.title : name(record.launcher);
}

}  // namespace

std::string describe_evidence(const std::string& key, const std::string& value) {
    // A call's entry lists the ranks that wait in it.
    const auto ranks =
        call_named(key).family != pmix_watch::Call::Family::none ? RangeSet::parse(value) : std::nullopt;
    if (!ranks) return fmt::format("{}: {}", key, value);
    return fmt::format("in {}: rank{} {}", key, ranks->size() == 1 ? "" : "s", value);
}

std::string headline(const Record& record) {
    std::string text = fmt::format("Step {} {}", record.step_name(), outcome(record));
    if (record.stall) return text + ": " + describe_stall(*record.stall) + '.';
    if (record.since_progress)
        return text + ": last progress " + rounded_text(*record.since_progress) + " ago.";
    return text + '.';
}

Colour verdict_colour(Verdict verdict) {
    if (verdict == Verdict::healthy || verdict == Verdict::running) return Colour::green;
    return verdict == Verdict::stalled || verdict == Verdict::failed ? Colour::red : Colour::yellow;
}

std::string describe_who(const Who& who) {
    std::string nodes = printable(who.nodes, 80);
    if (who.count == 0) return nodes;
    return describe_ranks(who) + (nodes.empty() ? "" : " on " + nodes);
}

std::string describe_suspects(const Record& record) {
    const std::string suspects = describe_who(record.suspects);
    const bool troubled = record.verdict == Verdict::stalled || record.verdict == Verdict::failed;
    return suspects.empty() && troubled ? "none: the evidence singles nobody out" : suspects;
}

std::vector<std::string> caveats(const Record& record) {
    std::vector<std::string> lines;
    if (!record.missing_nodes.empty())
        lines.push_back(fmt::format("No monitor answered on {}, so the ranks there are left out.",
                                    printable(record.missing_nodes, 200)));
    if (record.runtime.empty() && record.wireup.connected == 0 && record.findings.empty())
        lines.push_back(
            fmt::format("No MPI, PyTorch, JAX or NCCL communication was seen, so only asleep= {} this step.",
                        record.ended_at ? "could have ended" : "can end"));
    if (record.stacks_cut) lines.emplace_back("There were too many different stacks, so some are left out.");
    if (record.past_stall_count > 0)
        lines.push_back(fmt::format("{} ended without a kill{}", counted(record.past_stall_count, "stall"),
                                    record.past_stalls.empty() ? '.' : ':'));
    for (const Stall& stall : record.past_stalls) lines.push_back("  " + describe_past_stall(stall));
    return lines;
}

std::vector<TableRow> launch_facts(const Record& record, const Accounting& accounting) {
    const std::string restarts =
        record.restart_count > 0 ? ", after " + counted(record.restart_count, "requeue") : "";
    const std::string place = record.partition.empty() ? "" : ", in partition " + record.partition;
    std::vector<TableRow> facts = {
        {"Job",
         fmt::format("{} \"{}\" of {}{}{}", record.id.job, record.job_name, record.user, place, restarts)},
        {"Account",
         record.account +
             (record.qos.empty() ? "" : (record.account.empty() ? "QOS " : ", QOS ") + record.qos)},
        {"Kept off", record.excluded_nodes},
        {"Command", record.command},
        {"Directory", record.work_dir},
        {"Output", record.output_file},
        {"Launch", fmt::format("{} on {}, by {}", counted(record.rank_count, "rank"),
                               printable(record.nodes, 200), launcher_of(record))},
        {"Started", local_text(record.started_at)},
        {record.ended_at ? "Ended" : "Last seen", local_text(last_seen(record))},
        {"Exits", describe_exits(record)},
        {"Accounting", describe_accounting(accounting, record)},
        {"Settings", pairs_text(record.settings, "=")},
        {"Versions", pairs_text(record.versions, " ")},
    };
    std::erase_if(facts, [](const TableRow& fact) { return fact[1].empty(); });
    return facts;
}

std::vector<Event> timeline(const Record& record) {
    const auto offset = [&](WallTime time) { return std::max(time - record.started_at, Millis(0)); };
    std::vector<Event> events = {{Millis(0), "the launch started"}};
    add_wireup(record, events);
    // The stall's clock may have started up to one look before the last connect was noted.
    if (record.stall)
        events.push_back(
            {std::max(offset(record.updated_at - record.stall->duration), events.back().since_start),
             "the stall began", true});
    const bool killed = record.action == ActionTaken::killed;
    events.push_back({offset(last_seen(record)),
                      killed            ? "pmix-watch killed it"
                      : record.ended_at ? "it ended"
                                        : "it was last seen running",
                      killed});
    if (record.time_limit_at > last_seen(record))
        events.push_back({offset(*record.time_limit_at), "the job's time limit"});
    std::stable_sort(events.begin(), events.end(), [](const Event& left, const Event& right) {
        return left.since_start < right.since_start;
    });
    return events;
}

}  // namespace pmix_watch::cli
