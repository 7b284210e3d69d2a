// The words for enums in messages and records. Released words never change.
#pragma once

#include <algorithm>
#include <optional>
#include <string_view>

#include "base/text.h"
#include "model/verdict.h"

namespace pmix_watch {

// In the order of the enumerators.
template <class Enum>
inline constexpr std::string_view names_of;
template <>
inline constexpr std::string_view names_of<RankState> = "gone waiting idle polling busy paused";
template <>
inline constexpr std::string_view names_of<Stage> = "unconnected connected finalized";
template <>
inline constexpr std::string_view names_of<Reason> =
    "none progressing stopped traced suspended file_system dumping_core data_moves callback other_thread "
    "open_ended program_ended unseen";
template <>
inline constexpr std::string_view names_of<Work> = "none new_data device starved";
template <>
inline constexpr std::string_view names_of<Verdict> =
    "running healthy degraded stalled failed cancelled unknown";
template <>
inline constexpr std::string_view names_of<ActionTaken> = "none warned killed";
template <>
inline constexpr std::string_view names_of<JobAction> = "none failed requeued";
template <>
inline constexpr std::string_view names_of<StallKind> = "deadlock idle busy";
template <>
inline constexpr std::string_view names_of<Phase> = "launch wireup run finalize exit";
template <>
inline constexpr std::string_view names_of<Severity> = "info warning error";
template <>
inline constexpr std::string_view names_of<Code> =
    "bad_site_setting blocked_outside calls_completed collective_mismatch connect_blocked daemon_died "
    "deadlock early_finalize exit_hang fd_limit het_node_order hook_failed init_twice kill_failed "
    "launcher_failed "
    "launcher_mismatch library_skew link_stalled most_awaited name_mismatch nested_srun no_space "
    "not_observable not_traced output_blocked pmix_dir_owner pmix_unreachable rank_aborted rank_absent "
    "rank_exited rank_not_connected rank_stopped ranks_spawned rendezvous_mismatch single_copy_denied "
    "singletons slow_node slow_rank uninterruptible wait_cycle wrong_interface";
template <>
inline constexpr std::string_view names_of<Launcher> = "srun openmpi hydra";

template <class Enum>
std::string_view name(Enum value) {
    static const auto all = words(names_of<Enum>);
    const auto index = static_cast<size_t>(value);
    return index < all.size() ? all[index] : "unknown";
}

template <class Enum>
std::optional<Enum> named(std::string_view word) {
    static const auto all = words(names_of<Enum>);
    for (size_t index = 0; index < all.size(); ++index)
        if (all[index] == word) return static_cast<Enum>(index);
    return std::nullopt;
}

inline bool is_any_of(const Finding& finding, std::initializer_list<Code> codes) {
    return std::ranges::count(codes, named<Code>(finding.code)) > 0;
}

}  // namespace pmix_watch
