#include <fmt/core.h>

#include <algorithm>

#include "base/text.h"
#include "judge/communicators.h"
#include "judge/traced.h"
#include "model/names.h"

namespace pmix_watch {
namespace {

using namespace trace;

constexpr size_t most_entries = 8;
// Shares of time come from samples, so a small gap between two ranks is noise.
constexpr int telling_gap_percent = 20;

Finding note(Code code, const Members& who, std::string summary, std::string advice = {}) {
    return {std::string(name(code)), Severity::info, Who::of(who), std::move(summary), {}, std::move(advice)};
}

std::string list_of(const RangeSet& ranks) {
    const Who who = Who::of({.ranks = ranks}, 8);
    return who.ranks + (who.truncated ? ",..." : "");
}

std::string describe_all(Operations operations, uint32_t rank, const Communicators& communicators) {
    operations.erase(operations.begin(),
                     operations.end() - static_cast<long>(std::min(operations.size(), most_entries)));
    std::vector<std::string> texts;
    for (const Operation& operation : operations) texts.push_back(describe(operation, rank, communicators));
    return join(texts, "; ");
}

// The first rank of each kind stands for the rest.
void add_operations(const Trace& trace, const Members& suspects, Finding& finding) {
    const Communicators communicators = communicators_of(trace);
    size_t room = finding.evidence.contains("wait_01") ? 0 : most_entries;
    for (const auto& [activity, members] : trace.activities) {
        if (activity.awaited.empty() || members.ranks.empty() || room == 0) continue;
        const uint32_t rank = members.ranks.ranges().front().first;
        finding.evidence[fmt::format("rank_{}_waits_for", rank)] =
            describe_all(activity.awaited, rank, communicators);
        --room;
    }
    if (suspects.ranks.empty()) return;
    const uint32_t suspect = suspects.ranks.ranges().front().first;
    for (const auto& [calls, ranks] : trace.last_calls)
        if (!calls.empty() && ranks.contains(suspect))
            finding.evidence[fmt::format("rank_{}_last_calls", suspect)] =
                describe_all(calls, suspect, communicators);
}

std::string_view explain(Absence absence) {
    switch (absence) {
        case Absence::not_loaded:
            return "the recorder was not loaded, as in a container or a static or setuid program";
        case Absence::not_built: return "the recorder exists only for x86-64";
        case Absence::not_seen: return "no recording was found, as with a static MPI or a very short run";
        case Absence::unknown_mpi: return "the recorder does not know this MPI";
        case Absence::cannot_redirect: return "the recorder was not allowed to redirect MPI's calls";
        case Absence::other_world: return "MPI numbers the ranks otherwise than the launcher";
        default: return "the recording was overwritten";
    }
}

std::optional<Finding> not_traced(const Trace& trace) {
    if (trace.unrecorded.empty()) return std::nullopt;
    Members all;
    std::map<std::string, std::string> evidence;
    std::vector<std::string> reasons;
    for (const auto& [absence, members] : trace.unrecorded) {
        all.merge(members);
        evidence[reasons.emplace_back(explain(absence))] = list_of(members.ranks);
    }
    Finding finding = note(Code::not_traced, all,
                           fmt::format("{} {} watched only from outside: {}.", ranks_subject(all),
                                       agreeing(all, "was", "were"), join(reasons, "; ")),
                           "The job itself is unaffected. docs/recorder.md lists where the recorder works.");
    finding.evidence = std::move(evidence);
    return finding;
}

std::optional<Finding> calls_completed(const View& step) {
    const Trace& trace = step.trace;
    if (trace.recorded_ranks == 0) return std::nullopt;
    const double rate = static_cast<double>(trace.calls_per_hour) / 3600;
    const std::string per_second = fmt::format("{:.{}f}", rate, rate < 100 ? 2 : 0);
    Finding finding =
        note(Code::calls_completed, {},
             fmt::format("{} {} completed {} MPI calls, at {} a second.", trace.recorded_ranks,
                         trace.recorded_ranks == 1 ? "rank" : "ranks", trace.calls, per_second));
    finding.evidence = {{"calls", std::to_string(trace.calls)}, {"calls_per_second", per_second}};
    size_t index = 0;
    for (const auto& [calls, ranks] : trace.ranks_by_calls) {
        if (index < most_entries || index + most_entries >= trace.ranks_by_calls.size())
            finding.evidence["calls_of_" + list_of(ranks)] = std::to_string(calls);
        ++index;
    }
    return finding;
}

// Those who wait least are the ones that the others wait for.
std::optional<Finding> most_awaited(const Trace& trace) {
    const auto& shares = trace.ranks_by_waiting;
    uint64_t sampled = 0, total = 0;
    for (const auto& [percent, members] : shares) {
        sampled += members.count;
        total += percent * members.count;
    }
    if (shares.size() < 2 || sampled != trace.recorded_ranks) return std::nullopt;
    const auto& [least, who] = *shares.begin();
    const uint64_t others = (total - least * who.count) / std::max<uint64_t>(sampled - who.count, 1);
    if (others < uint64_t{least} + telling_gap_percent) return std::nullopt;
    Finding finding = note(
        Code::most_awaited, who,
        fmt::format("{} on {} spent {}% of the time in MPI and the others {}%, so they waited most for {}.",
                    ranks_subject(who), nodes_text(who.nodes), least, others, agreeing(who, "it", "them")),
        "If it is the same rank in every run, look at its share of the work; if the same node, at the node.");
    finding.evidence = {{"percent_in_mpi", std::to_string(least)},
                        {"others_percent_in_mpi", std::to_string(others)}};
    return finding;
}

}  // namespace

Members members_of(const View& step, const RangeSet& ranks) {
    Members members{.ranks = ranks, .count = ranks.size()};
    RangeSet placed;
    for (const auto& [node, hosted] : step.placement)
        if (hosted.overlaps(ranks)) {
            members.nodes.insert(NodeSet(node));
            placed.insert(hosted);
        }
    // A large view has lost its placement, but a set that lies on one node or within the ranks still tells.
    const RangeSet unplaced = ranks.without(placed);
    const auto learn_from = [&](const Members& known) {
        if (!known.truncated && known.ranks.overlaps(ranks) &&
            (known.nodes.size() == 1 || known.ranks.without(ranks).empty()))
            members.nodes.insert(known.nodes);
    };
    if (!unplaced.empty()) {
        for (const auto& [condition, known] : step.groups) learn_from(known);
        for (const auto& [activity, known] : step.trace.activities) learn_from(known);
    }
    if (!ranks.empty()) members.eldest = Members::Eldest{{}, Rank{ranks.ranges().front().first}};
    return members;
}

void add_trace_notes(const Case& facts, Diagnosis& diagnosis) {
    const Trace& trace = facts.step.trace;
    if (!diagnosis.findings.empty() && diagnosis.findings.front().severity == Severity::error)
        add_operations(trace, diagnosis.suspects, diagnosis.findings.front());
    for (auto finding : {not_traced(trace), calls_completed(facts.step),
                         facts.situation == Situation::going_well ? most_awaited(trace) : std::nullopt})
        if (finding) diagnosis.findings.push_back(std::move(*finding));
}

}  // namespace pmix_watch
