#include "judge/diagnose.h"

#include <fmt/core.h>

#include <functional>
#include <span>

#include "base/text.h"
#include "judge/causes.h"
#include "judge/deaths.h"
#include "judge/query.h"
#include "judge/traced.h"
#include "model/names.h"

namespace pmix_watch {
namespace {

using Diagnose = MaybeCause (*)(const Case&);

// Each list runs from cause to consequence, and its first match leads.
constexpr Diagnose around_the_program[] = {het_node_order,    nested_srun, name_mismatch,    daemon_died,
                                           launcher_mismatch, singletons,  pmix_unreachable, wrong_interface,
                                           connect_blocked,   link_stalled};
constexpr Diagnose in_a_stall[] = {
    init_twice,   rank_late,       task_not_started,    rank_deserted,  peer_left,          rank_died,
    rank_stopped, uninterruptible, launcher_blocked,    output_blocked, rank_not_connected, exit_hang,
    rank_starved, traced_cause,    all_asleep,          rank_absent,    blocked_outside,    rank_at_work,
    rank_left,    early_finalize,  collective_mismatch, deadlock};
constexpr Diagnose in_a_failure[] = {init_twice,   rank_late, rank_deserted,
                                     rank_aborted, rank_died, launcher_failed};

constexpr Diagnose around_training[] = {rendezvous_mismatch, rank_awaited, rank_not_joined, trainers_cut_off,
                                        link_stalled};
constexpr Diagnose in_a_training_stall[] = {
    task_not_started, peer_left,     rank_died,         rank_stopped,     uninterruptible,
    output_blocked,   rank_left,     operation_missing, gpu_awaited,      all_asleep,
    trainer_absent,   early_destroy, member_elsewhere,  trainers_disagree};
constexpr Diagnose in_a_training_failure[] = {trainer_left, trainer_died, launcher_failed};
// A node's trouble, which may or may not be what went wrong.
constexpr Diagnose on_a_node[] = {no_space, fd_limit, pmix_dir_owner};

MaybeCause first_match(std::span<const Diagnose> diagnoses, const Case& facts) {
    for (const Diagnose diagnosis : diagnoses)
        if (auto cause = diagnosis(facts)) return cause;
    return std::nullopt;
}

MaybeCause cause_around(const Case& facts) {
    return trains(facts.step) ? first_match(around_training, facts) : first_match(around_the_program, facts);
}

MaybeCause cause_within(const Case& facts) {
    const bool is_stalled = facts.situation == Situation::stalled;
    if (trains(facts.step))
        return is_stalled ? first_match(in_a_training_stall, facts)
                          : first_match(in_a_training_failure, facts);
    return is_stalled ? first_match(in_a_stall, facts) : first_match(in_a_failure, facts);
}

// It does if the symptom names no rank, or names ranks on that node that died or are stuck inside a library.
bool explains(const Cause& trouble, const Cause& symptom, const View& step) {
    if (!symptom.blames_ranks) return true;
    // Or if the troubled rank itself is stuck in MPI, and those who are named only went on without it.
    const RangeSet in_mpi = ranks_where(step, [](const Condition& rank) { return !rank.call.empty(); }).ranks;
    if (symptom.code == Code::early_finalize && trouble.who.ranks.overlaps(in_mpi)) return true;
    // Or if they only lost a peer.
    if (!symptom.who.ranks.empty() && symptom.who.ranks.without(ranks_where(step, lost_a_peer).ranks).empty())
        return true;
    if (!symptom.who.nodes.overlaps(trouble.who.nodes)) return false;
    if (!symptom.who.eldest) return true;
    const uint32_t suspect = number(symptom.who.eldest->rank);
    for (const auto& [rank, members] : step.groups)
        if (members.ranks.contains(suspect))
            return rank.exit ? rank.exit->failed() || rank.reason == Reason::unseen
                             : is_held(rank) || !rank.call.empty();
    return true;
}

// A node that is out of space or descriptors crashes daemons and drops connections.
bool brings_about(const Cause& trouble, const Cause& symptom) {
    const bool can = (trouble.code == Code::no_space && symptom.code == Code::daemon_died) ||
                     (trouble.code == Code::fd_limit && symptom.code == Code::connect_blocked);
    return can && symptom.who.nodes.overlaps(trouble.who.nodes);
}

Finding finding_of(const Cause& cause, Severity severity) {
    return {std::string(name(cause.code)),
            severity,
            Who::of(cause.who),
            cause.summary,
            cause.evidence,
            cause.advice};
}

}  // namespace

std::string ranks_subject(const Members& members) {
    const Who who = Who::of(members, 6);
    if (who.ranks.empty()) return "A rank";
    if (who.truncated) return fmt::format("{} ranks ({},...)", who.count, who.ranks);
    return agreeing(members, "Rank ", "Ranks ") + who.ranks;
}

std::string nodes_text(const NodeSet& nodes) {
    const Who who = Who::of({.nodes = nodes}, 6);
    return who.truncated ? fmt::format("{} nodes ({},...)", nodes.size(), who.nodes) : who.nodes;
}

Diagnosis diagnose(const View& step, const Circumstances& circumstances, Situation situation) {
    const Case facts{step, circumstances, situation};
    MaybeCause leading;
    std::vector<Cause> others;
    for (const Diagnose diagnosis : on_a_node)
        if (auto cause = diagnosis(facts)) others.push_back(std::move(*cause));

    if (facts.in_trouble()) leading = cause_around(facts);
    if (leading &&
        std::ranges::any_of(others, [&](const Cause& trouble) { return brings_about(trouble, *leading); }))
        leading.reset();

    if (facts.in_trouble() && !leading) {
        leading = cause_within(facts);
        const auto root = std::ranges::find_if(
            others, [&](const Cause& trouble) { return !leading || explains(trouble, *leading, step); });
        if (root != others.end()) {
            leading = std::move(*root);
            others.erase(root);
        }
    }
    // It explains ranks that all die alike. One that is singled out may have a fault of its own.
    if (auto cause = facts.in_trouble() ? single_copy_denied(facts) : std::nullopt) {
        if (leading && leading->code == Code::rank_exited && !leading->blames_ranks)
            std::swap(*leading, *cause);
        others.push_back(std::move(*cause));
    }
    // People cancel what hangs, so what was seen by then is still worth telling.
    if (situation == Situation::cancelled) leading = first_match(std::array{nested_srun, rank_died}, facts);
    if (auto cause = facts.in_trouble() ? library_skew(facts) : singletons(facts))
        others.push_back(std::move(*cause));
    if (auto cause = situation == Situation::going_well ? rank_lost(facts) : std::nullopt)
        others.push_back(std::move(*cause));
    if (auto cause = situation != Situation::stalled ? partial_deadlock(step) : std::nullopt)
        others.push_back(std::move(*cause));

    Diagnosis diagnosis{.gone = ranks_where(step, std::not_fn(is_live)).ranks};
    if (leading) {
        diagnosis.findings.push_back(finding_of(*leading, Severity::error));
        if (leading->blames_ranks && situation != Situation::cancelled) diagnosis.suspects = leading->who;
    }
    for (const Cause& cause : others) diagnosis.findings.push_back(finding_of(cause, Severity::warning));
    // The watcher's own trouble says nothing against the job.
    for (const Diagnose about_the_watcher : {not_observable, bad_site_setting, hook_failed})
        if (const auto cause = about_the_watcher(facts))
            diagnosis.findings.push_back(
                finding_of(*cause, situation == Situation::stalled ? Severity::warning : Severity::info));
    if (const auto cause = ranks_spawned(facts))
        diagnosis.findings.push_back(
            finding_of(*cause, facts.in_trouble() ? Severity::warning : Severity::info));
    add_trace_notes(facts, diagnosis);
    return diagnosis;
}

Diagnosis in_order_of_cause(const Diagnosis& of_stall, Diagnosis later) {
    if (of_stall.findings.empty() || later.findings.empty() ||
        !is_any_of(later.findings.front(), {Code::rank_exited, Code::rank_aborted, Code::launcher_failed}))
        return later;
    const Finding& cause = of_stall.findings.front();
    // The rank that was waited for may fail for reasons of its own, and that says more.
    if (cause.severity != Severity::error ||
        named<Code>(cause.code) == named<Code>(later.findings.front().code) ||
        (of_stall.suspects.empty() && !is_any_of(cause, {Code::deadlock, Code::rank_not_connected})) ||
        later.suspects.ranks.overlaps(of_stall.suspects.ranks))
        return later;
    // A rank that was gone before the stall has not died of it.
    if (!later.suspects.ranks.empty() && later.suspects.ranks.without(of_stall.gone).empty()) return later;
    later.findings.front().severity = Severity::warning;
    later.findings.insert(later.findings.begin(), cause);
    later.suspects = of_stall.suspects;
    later.gone = of_stall.gone;
    return later;
}

Outcome outcome_of(const View& step, const Circumstances& circumstances, bool job_ended_from_outside) {
    const Verdict verdict = verdict_at_end(step, job_ended_from_outside, circumstances.launcher);
    if (verdict == Verdict::failed) return {verdict, diagnose(step, circumstances, Situation::failed)};
    if (verdict == Verdict::cancelled) {
        // When wire-up fails, Slurm kills the step just as scancel would. Only a cause tells the two apart.
        if (!job_ended_from_outside && !trains(step) &&
            first_match(around_the_program, {step, circumstances, Situation::failed}))
            return {Verdict::failed, diagnose(step, circumstances, Situation::failed)};
        return {verdict, diagnose(step, circumstances, Situation::cancelled)};
    }
    Outcome outcome{verdict, diagnose(step, circumstances, Situation::going_well)};
    const auto& findings = outcome.diagnosis.findings;
    if (verdict == Verdict::healthy &&
        std::ranges::any_of(findings, [](const Finding& one) { return one.severity != Severity::info; }))
        outcome.verdict = Verdict::degraded;
    return outcome;
}

}  // namespace pmix_watch
