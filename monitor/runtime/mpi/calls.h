// What each call of MPI, OpenSHMEM, PMI and PMIx is to the rule. The tables are in call_tables.cc.
// PyTorch's calls get their answers here too.
#pragma once

#include <cstdint>
#include <optional>
#include <string>
#include <string_view>
#include <vector>

namespace pmix_watch {

// The C name behind a symbol of any language binding: pmpi_allreduce_ is MPI_Allreduce.
std::optional<std::string> call_of_symbol(std::string_view symbol);
// Stands for a call whose name cannot be told.
inline constexpr std::string_view unnamed_call = "MPI";

enum class CallKind : uint8_t {
    local,          // neither waits nor communicates
    polling,        // its return is not progress
    communicating,  // blocks or starts a communication: its return is progress
};
CallKind kind_of(std::string_view call);

bool initializes(std::string_view call);
bool finalizes(std::string_view call);
// It may wait for every rank of a group to make the same call. Starting a nonblocking collective does not.
bool is_collective(std::string_view call);
bool reaches_other_launches(std::string_view call);
// It accesses an MPI window, or synchronizes such accesses.
bool is_one_sided(std::string_view call);
// It may wait for a window's lock, which MPI is free to take as late as the flush or the unlock.
bool takes_window_lock(std::string_view call);
bool is_file_call(std::string_view call);
// Whether making it is progress. A loop of nothing but locks and flushes is a poll.
inline bool is_progress(std::string_view call) {
    return kind_of(call) == CallKind::communicating && !takes_window_lock(call);
}
// Lower for calls that programs make more often.
size_t rarity(std::string_view call);
const std::vector<std::string_view>& common_calls();

// C library functions in which a polling loop rests between polls.
bool is_resting(std::string_view function);

}  // namespace pmix_watch
