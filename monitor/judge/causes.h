// The diagnoses, each named after its finding. diagnose.cc decides which one leads.
#pragma once

#include "judge/diagnose.h"
#include "judge/query.h"

namespace pmix_watch {

struct Case {
    const View& step;
    const Circumstances& circumstances;
    Situation situation;

    bool in_trouble() const { return situation == Situation::stalled || situation == Situation::failed; }
};

struct Cause {
    Code code{};
    Members who;
    std::string summary;
    std::string advice;
    std::map<std::string, std::string> evidence;
    bool blames_ranks = true;  // those in `who` are the suspects
};
using MaybeCause = std::optional<Cause>;

// launch.cc
MaybeCause het_node_order(const Case& facts);
MaybeCause nested_srun(const Case& facts);
MaybeCause daemon_died(const Case& facts);
MaybeCause library_skew(const Case& facts);
MaybeCause launcher_mismatch(const Case& facts);
MaybeCause singletons(const Case& facts);
MaybeCause launcher_failed(const Case& facts);
MaybeCause launcher_blocked(const Case& facts);  // blocked_outside, before any rank
MaybeCause init_twice(const Case& facts);
MaybeCause ranks_spawned(const Case& facts);

// network.cc
MaybeCause name_mismatch(const Case& facts);
MaybeCause wrong_interface(const Case& facts);
MaybeCause connect_blocked(const Case& facts);
MaybeCause link_stalled(const Case& facts);

// node.cc
MaybeCause pmix_unreachable(const Case& facts);
MaybeCause pmix_dir_owner(const Case& facts);
MaybeCause no_space(const Case& facts);
MaybeCause fd_limit(const Case& facts);
MaybeCause single_copy_denied(const Case& facts);
MaybeCause output_blocked(const Case& facts);
MaybeCause blocked_outside(const Case& facts);
std::string_view advice_on_outside_wait(Obstacle obstacle);
MaybeCause uninterruptible(const Case& facts);
MaybeCause not_observable(const Case& facts);
MaybeCause bad_site_setting(const Case& facts);
MaybeCause hook_failed(const Case& facts);

// endings.cc
MaybeCause rank_aborted(const Case& facts);
MaybeCause rank_died(const Case& facts);      // rank_exited, with an error
MaybeCause rank_left(const Case& facts);      // rank_exited, without one
MaybeCause peer_left(const Case& facts);      // likewise, and one that sent to it died of that
MaybeCause rank_deserted(const Case& facts);  // likewise, and the rest were killed for it
MaybeCause rank_lost(const Case& facts);      // likewise, and the rest ended well
const char* advice_on_leaving(const View& step);

// waits.cc
MaybeCause rank_late(const Case& facts);         // rank_not_connected, until PMIx gave up
MaybeCause task_not_started(const Case& facts);  // rank_not_connected, with nodes only
MaybeCause rank_stopped(const Case& facts);
MaybeCause rank_not_connected(const Case& facts);
MaybeCause rank_absent(const Case& facts);
MaybeCause all_asleep(const Case& facts);    // rank_absent, with nobody waiting
MaybeCause rank_at_work(const Case& facts);  // rank_absent, inside a call
MaybeCause rank_starved(const Case& facts);  // likewise, for want of a core
MaybeCause exit_hang(const Case& facts);
MaybeCause early_finalize(const Case& facts);
MaybeCause collective_mismatch(const Case& facts);
MaybeCause deadlock(const Case& facts);

// training.cc
MaybeCause rendezvous_mismatch(const Case& facts);
MaybeCause rank_awaited(const Case& facts);       // rank_absent, until the others gave up
MaybeCause rank_not_joined(const Case& facts);    // rank_not_connected
MaybeCause trainers_cut_off(const Case& facts);   // connect_blocked
MaybeCause operation_missing(const Case& facts);  // rank_absent, where operations are queued
MaybeCause gpu_awaited(const Case& facts);        // rank_absent or deadlock, where only drivers wait
MaybeCause member_elsewhere(const Case& facts);   // rank_absent, in another launch
MaybeCause early_destroy(const Case& facts);      // early_finalize
MaybeCause trainer_left(const Case& facts);       // rank_exited, without an error
MaybeCause trainer_died(const Case& facts);       // rank_exited, with one
MaybeCause trainer_absent(const Case& facts);     // rank_absent
MaybeCause trainers_disagree(const Case& facts);  // collective_mismatch or deadlock

// An early_finalize of the ranks that leave, if others still wait.
MaybeCause left_too_early(const View& step, const ConditionTest& leaves, const std::string& deed,
                          const std::string& advice);

// ", and 127 ranks wait in MPI_Allreduce", or nothing if nobody waits.
std::string who_waits(const View& step);
std::map<std::string, std::string> calls_as_evidence(const View& step);

// "Rank 37" or "Ranks 1-3", and the form of a verb that goes with it.
std::string ranks_subject(const Members& members);
inline const char* agreeing(const Members& members, const char* singular, const char* plural) {
    return members.count == 1 ? singular : plural;
}
// Such as "127 ranks".
inline std::string count_of(const Members& members, const char* singular = "rank",
                            const char* plural = "ranks") {
    return std::to_string(members.count) + ' ' + agreeing(members, singular, plural);
}
std::string nodes_text(const NodeSet& nodes);

}  // namespace pmix_watch
