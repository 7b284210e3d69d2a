// Everything that pmix-watch knows about MPI libraries and launchers by name. The tables are in mpi_facts.cc.
#pragma once

#include <optional>
#include <string>
#include <string_view>
#include <vector>

#include "model/verdict.h"

namespace pmix_watch {

enum class Role : uint8_t {
    application,  // anything not known to be one of the others
    system,       // the C library and its kin, which everybody calls
    openmp,
    transport,  // what MPI is built on; a thread that one of these started is not the application's
    mpi,        // holds the entry points of MPI, PMI or PMIx
};
Role role_of(std::string_view library_path);

inline constexpr std::string_view open_mpi = "Open MPI";
// "Open MPI", "MPICH", "Intel MPI", or nothing if this is not an MPI's main library.
std::optional<std::string_view> mpi_family(std::string_view library_path);
bool is_pmix_library(std::string_view library_path);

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
bool is_collective(std::string_view call);
bool reaches_other_launches(std::string_view call);
// Lower for calls that programs make more often.
size_t rarity(std::string_view call);
const std::vector<std::string_view>& common_calls();

// C library functions in which a polling loop rests between polls.
bool is_resting(std::string_view function);

// By the name of the program's file, with links such as mpirun resolved.
std::optional<Launcher> launcher_named(std::string_view name);
bool is_daemon(std::string_view name);  // a launcher's agent on a node, as opposed to mpirun itself

}  // namespace pmix_watch
