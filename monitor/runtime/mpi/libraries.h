// What a library is to MPI.
#pragma once

#include <cstdint>
#include <optional>
#include <string_view>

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

}  // namespace pmix_watch
