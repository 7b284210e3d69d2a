// The calls of MPI, OpenSHMEM, PMI and PMIx.
#pragma once

#include <optional>
#include <string_view>
#include <vector>

#include "model/call.h"

namespace pmix_watch {

// The C name behind a symbol of any language binding: pmpi_allreduce_ is MPI_Allreduce.
std::optional<std::string> call_of_symbol(std::string_view symbol);
// Stands for a call whose name cannot be told.
inline constexpr std::string_view unnamed_call = "MPI";

// These take a call's C name.
std::optional<Call::Kind> class_of(std::string_view name);  // nothing if no table has it
std::optional<Call> mpi_call_named(std::string_view name);  // nothing if it is of none of these families

// Lower for calls that programs make more often.
size_t rarity(const Call& call);
const std::vector<std::string_view>& common_calls();

// C library functions in which a polling loop rests between polls.
bool is_resting(std::string_view function);

}  // namespace pmix_watch
