#include "runtime/torch/symbols.h"

#include <utility>

#include "base/text.h"
#include "runtime/torch/calls.h"

namespace pmix_watch::torch {
namespace {

constexpr std::pair<std::string_view, Mark> marks[] = {
    {"_ZN4c10d4WorkC2E", Mark::operation_starts},
    {"_ZN4c10d4WorkD2E", Mark::operation_ends},
    {"_ZN4c10d4Work4waitE", Mark::operation_is_awaited},
    {"_ZN4c10d16ProcessGroupGloo7enqueueE", Mark::gloo_enqueues},
    {"_ZN4c10d16ProcessGroupGloo8SendWorkC2E", Mark::gloo_sends},
    {"_ZN4c10d16ProcessGroupGloo8RecvWorkC2E", Mark::gloo_receives},
    {"_ZN4c10d16ProcessGroupNCCL8WorkNCCL12checkTimeoutE", Mark::timeout_is_checked},
    {"_ZN2at4cuda9CUDAGraph6replayE", Mark::graph_replays},
    {"_ZNK4c10d4Work14retrieveOpTypeE", Mark::type_getter},
    {"_ZNK4c10d16ProcessGroupNCCL8WorkNCCL17getSequencenumberE", Mark::sequence_getter}};

// After "_ZN4c10d". C and D begin the names of constructors and destructors.
constexpr std::pair<std::string_view, std::string_view> waits[] = {
    {"4Work4waitE", work_wait},
    {"7Reducer17finalize_backwardE", "backward"},
    {"16ProcessGroupGloo8SendWork4waitE", "send"},
    {"16ProcessGroupGloo8RecvWork4waitE", "recv"},
    {"16ProcessGroupGloo16monitoredBarrierE", "monitored_barrier"},
    {"8TCPStoreC", init_call},
    {"16ProcessGroupGlooC", init_call},
    {"16ProcessGroupNCCL12initNCCLCommE", init_call},
    {"16ProcessGroupNCCL11getNCCLCommE", init_call},
    {"8TCPStore6doWaitE", store_wait},
    {"8TCPStore7barrierE", store_wait},
    {"9FileStore3getE", store_wait},
    {"9FileStore4waitE", store_wait},
    {"16ProcessGroupGlooD", destroy_call},
    {"16ProcessGroupNCCLD", destroy_call},
    {"16ProcessGroupNCCL8shutdownE", destroy_call}};

}  // namespace

std::optional<Mark> mark_of(std::string_view symbol) {
    if (!is_of_c10d(symbol) && !symbol.starts_with("_ZN2at4cuda")) return std::nullopt;
    for (const auto& [prefix, mark] : marks)
        if (symbol.starts_with(prefix)) return mark;
    return std::nullopt;
}

std::optional<std::string_view> wait_in(std::string_view symbol) {
    constexpr std::string_view c10d = "_ZN4c10d";
    if (!symbol.starts_with(c10d)) return std::nullopt;
    for (const auto& [prefix, call] : waits)
        if (symbol.substr(c10d.size()).starts_with(prefix)) return call;
    return std::nullopt;
}

bool is_distributed(std::string_view symbol) {
    return contains(symbol, "4c10d") || contains(symbol, "4gloo");
}

bool is_rpc(std::string_view symbol) {
    return contains(symbol, "11distributed3rpc") || contains(symbol, "10tensorpipe");
}

// The MPI backend's thread makes the program's MPI calls.
bool starts_helper(std::string_view symbol) {
    return is_distributed(symbol) && !is_rpc(symbol) && !contains(symbol, "ProcessGroupMPI");
}

bool is_watchdog(std::string_view symbol) {
    return has_word(
        "_ZN4c10d16ProcessGroupNCCL8Watchdog3run* _ZN4c10d16ProcessGroupNCCL8Watchdog7runLoop* "
        "_ZN4c10d16ProcessGroupNCCL16ncclCommWatchdog* _ZN4c10d16ProcessGroupNCCL15watchdogHandler*",
        symbol);
}

bool is_gpu_driver(std::string_view library_path) {
    return has_word("libcuda.so* libamdhip64.so* libze_intel_gpu.so*", base_name(library_path));
}

bool is_gpu_library(std::string_view library_path) {
    return is_gpu_driver(library_path) || has_word("libcudart* libnccl* librccl*", base_name(library_path));
}

}  // namespace pmix_watch::torch
