// What the judge can conclude.
#pragma once

#include <algorithm>
#include <map>
#include <optional>
#include <string>

#include "model/view.h"

namespace pmix_watch {

enum class Verdict : uint8_t { running, healthy, degraded, stalled, failed, cancelled, unknown };
enum class ActionTaken : uint8_t { none, warned, killed };
enum class JobAction : uint8_t { none, failed, requeued };
enum class Phase : uint8_t { launch, wireup, run, finalize, exit };
enum class Severity : uint8_t { info, warning, error };
enum class Launcher : uint8_t { srun, openmpi, hydra };
// Of all findings that docs/findings.md explains.
// clang-format off
enum class Code : uint8_t {
    bad_site_setting, blocked_outside, calls_completed, collective_mismatch, connect_blocked, daemon_died,
    deadlock, early_finalize, exit_hang, fd_limit, het_node_order, hook_failed, init_twice, kill_failed,
    launcher_failed, launcher_mismatch, library_skew, link_stalled, most_awaited, name_mismatch, nested_srun,
    no_space, not_observable, not_traced, output_blocked, pmix_dir_owner, pmix_unreachable, rank_aborted,
    rank_absent, rank_exited, rank_not_connected, rank_stopped, ranks_spawned, rendezvous_mismatch,
    single_copy_denied, singletons, slow_node, slow_rank, uninterruptible, wait_cycle, wrong_interface
};
// clang-format on

// Members as people read them, cut to a length that they can.
struct Who {
    std::string ranks;
    uint64_t count = 0;
    std::string nodes;
    bool truncated = false;

    static Who of(Members members, size_t most_ranges = 256) {
        members.keep_first_ranges(most_ranges);
        return {members.ranks.text(), members.count, members.nodes.text(), members.truncated};
    }
    PW_FIELDS(ranks, count, nodes, truncated)
};

struct Stall {
    StallKind kind{};
    Phase phase{};
    Millis duration{};           // on its kind's clock
    bool limit_reached = false;  // it was killed, or would have been but for a setting
    // These three only of one that is over, since the record has them for the present one.
    std::string cause;
    std::optional<Who> suspects;
    std::optional<Frame> place;  // of the suspects, or else of most ranks
    std::optional<WallTime> started_at;
    PW_FIELDS(kind, phase, duration, limit_reached, cause, suspects, place, started_at)
};

// The longest that each kind's clock has run. A limit of at most that would have killed.
struct StallLengths {
    Millis deadlock{}, idle{}, busy{};

    Millis& of(StallKind kind) {
        return kind == StallKind::deadlock ? deadlock : kind == StallKind::idle ? idle : busy;
    }
    void raise(StallKind kind, Millis length) { of(kind) = std::max(of(kind), length); }
    Millis longest() const { return std::max({deadlock, idle, busy}); }
    void merge(const StallLengths& other) {
        *this = {std::max(deadlock, other.deadlock), std::max(idle, other.idle), std::max(busy, other.busy)};
    }
    PW_FIELDS(deadlock, idle, busy)
};

struct Finding {
    std::string code;  // a later release may have written one that is no Code
    Severity severity = Severity::error;
    Who who;
    std::string summary;
    std::map<std::string, std::string> evidence;
    std::string advice;
    PW_FIELDS(code, severity, who, summary, evidence, advice)
};

}  // namespace pmix_watch
