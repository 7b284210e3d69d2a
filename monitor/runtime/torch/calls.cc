#include "runtime/torch/calls.h"

#include "base/text.h"

namespace pmix_watch::torch {
namespace {

constexpr std::string_view collectives =
    "all_reduce* all_gather* all_to_all* barrier monitored_barrier broadcast broadcast_object_list gather "
    "gather_object reduce reduce_scatter* scatter scatter_object_list new_group backward forward "
    "DistributedDataParallel";
constexpr std::string_view messages = "send recv send_object_list recv_object_list batch_isend_irecv";

constexpr std::string_view operations[] = {
    "broadcast", "all_reduce", "all_reduce",     "reduce",     "all_gather", "all_gather",     "all_gather",
    "gather",    "scatter",    "reduce_scatter", "all_to_all", "all_to_all", "send",           "recv",
    "recv",      "barrier",    "reduce_scatter", work_wait,    "all_reduce", "reduce_scatter", "all_gather"};

}  // namespace

bool is_call(std::string_view call) {
    return is_collective(call) || has_word(messages, call) || is_rendezvous(call) || call == destroy_call ||
           call == work_wait;
}

bool is_collective(std::string_view call) {
    return has_word(collectives, call);
}

bool is_rendezvous(std::string_view call) {
    return call == init_call || call == store_wait;
}

std::string_view call_of_operation(uint8_t type) {
    return type < std::size(operations) ? operations[type] : work_wait;
}

std::optional<std::string_view> call_of_frame(std::string_view path, std::string_view function) {
    if (path.ends_with("/torch/distributed/distributed_c10d.py") && is_call(function)) return function;
    if (!path.ends_with("/torch/nn/parallel/distributed.py")) return std::nullopt;
    if (function == "__init__") return "DistributedDataParallel";
    return function == "forward" ? std::optional(function) : std::nullopt;
}

bool awaits_batch(std::string_view path, std::string_view function) {
    return path.ends_with("/torch/utils/data/dataloader.py") && function == "_get_data";
}

bool fetches_batch(std::string_view path) {
    return path.ends_with("/torch/utils/data/_utils/fetch.py");
}

bool is_loader_worker(std::string_view path, std::string_view function) {
    return path.ends_with("/torch/utils/data/_utils/worker.py") && function == "_worker_loop";
}

}  // namespace pmix_watch::torch
