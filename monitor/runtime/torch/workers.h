// How PyTorch's launchers start ranks, and what they tell them.
#pragma once

#include <string_view>

namespace pmix_watch::torch {

inline constexpr std::string_view run_variable = "TORCHELASTIC_RUN_ID";
inline constexpr std::string_view worker_variables =
    "TORCHELASTIC_RUN_ID RANK LOCAL_RANK WORLD_SIZE LOCAL_WORLD_SIZE GROUP_WORLD_SIZE";
// What init_process_group reads, unless it is given arguments.
inline constexpr std::string_view rendezvous_variables = "RANK WORLD_SIZE MASTER_ADDR MASTER_PORT";

// In the command of each child that Python's multiprocessing spawns.
inline constexpr std::string_view spawn_marker = "from multiprocessing.spawn import spawn_main";
// Threads that only a member of a process group has.
inline constexpr std::string_view group_threads = "pt_tcpstore* pt_gloo* gloo_tcp_loop pt_nccl*";

}  // namespace pmix_watch::torch
