// What each call of torch.distributed is to the rule. Calls have their Python names.
#pragma once

#include <cstdint>
#include <optional>
#include <string_view>

namespace pmix_watch::torch {

inline constexpr std::string_view init_call = "init_process_group";
inline constexpr std::string_view destroy_call = "destroy_process_group";
inline constexpr std::string_view work_wait = "Work.wait";  // for an operation of any kind
inline constexpr std::string_view store_wait = "Store.wait";

bool is_call(std::string_view call);
bool is_collective(std::string_view call);
// It waits on the store, where anybody can put what it waits for.
bool is_rendezvous(std::string_view call);

// By the number of c10d::OpType.
std::string_view call_of_operation(uint8_t type);

// What a function in a Python file is to PyTorch.
std::optional<std::string_view> call_of_frame(std::string_view path, std::string_view function);
bool awaits_batch(std::string_view path, std::string_view function);
bool fetches_batch(std::string_view path);
bool is_loader_worker(std::string_view path, std::string_view function);

}  // namespace pmix_watch::torch
