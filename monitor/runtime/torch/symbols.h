// What PyTorch's compiled functions mean. Mangled names are matched up to their parameters, which differ
// between releases and builds.
#pragma once

#include <cstdint>
#include <optional>
#include <string_view>

namespace pmix_watch::torch {

// Exported functions that are probed or read.
enum class Mark : uint8_t {
    operation_starts,
    operation_ends,
    operation_is_awaited,
    gloo_enqueues,
    gloo_sends,
    gloo_receives,
    timeout_is_checked,  // of an NCCL operation that has not finished
    graph_replays,
    type_getter,
    sequence_getter,
};
std::optional<Mark> mark_of(std::string_view symbol);

inline bool is_of_c10d(std::string_view symbol) {
    return symbol.starts_with("_ZN4c10d") || symbol.starts_with("_ZNK4c10d");
}

// The call in which a thread waits while it is in this function.
std::optional<std::string_view> wait_in(std::string_view symbol);

// These also hold for templates that are made for such code.
bool is_distributed(std::string_view symbol);
bool is_rpc(std::string_view symbol);
bool starts_helper(std::string_view symbol);  // as the outermost function of a thread
bool is_watchdog(std::string_view symbol);

bool is_gpu_driver(std::string_view library_path);
// A thread there may spin until the GPU is done.
bool is_gpu_library(std::string_view library_path);

}  // namespace pmix_watch::torch
