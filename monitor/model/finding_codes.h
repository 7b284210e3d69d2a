#pragma once

#include <string_view>

namespace pmix_watch {

// All that docs/findings.md explains.
inline constexpr std::string_view finding_codes =
    "bad_site_setting blocked_outside calls_completed collective_mismatch connect_blocked daemon_died "
    "deadlock early_finalize exit_hang fd_limit het_node_order init_twice kill_failed launcher_failed "
    "launcher_mismatch library_skew link_stalled most_awaited name_mismatch nested_srun no_space "
    "not_observable not_traced output_blocked pmix_dir_owner pmix_unreachable rank_aborted rank_absent "
    "rank_exited rank_not_connected rank_stopped ranks_spawned rendezvous_mismatch single_copy_denied "
    "singletons uninterruptible wait_cycle wrong_interface";

}  // namespace pmix_watch
