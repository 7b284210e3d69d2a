// What a library is to MPI.
#pragma once

#include <cstdint>
#include <optional>
#include <string>
#include <string_view>
#include <vector>

namespace pmix_watch {

enum class Role : uint8_t {
    application,  // the program, what only it needs, and whatever imports MPI
    system,       // the C library and its kin, which everybody calls
    openmp,
    transport,  // what only MPI needs; a thread that one of these started is not the application's
    mpi,        // holds the entry points of MPI, PMI or PMIx
    shared,     // needed by both, or loaded later and able to communicate, so it takes its caller's role
};

// What a file's dynamic section and symbols say.
struct ModuleTraits {
    std::string soname;
    std::vector<std::string> needs;
    bool is_readable = false;
    bool is_program = false;
    bool defines_mpi = false;  // a tool or a stub defines MPI_Init, but not PMPI_Init
    bool defines_pmi = false;  // of the first version, whose libraries find their launcher by themselves
    bool defines_pmix = false;
    bool imports_mpi = false;
    bool is_component = false;  // of Open MPI or PMIx
    bool has_openmp = false;
    size_t defined = 0, defined_for_openmp = 0;
    bool interprets = false;
    bool commands_devices = false;
    bool communicates = false;  // it imports what it takes to reach another process or a device
    bool interposes = false;    // it stands in for the C library
    bool follows_exec = false;  // a preloaded tool, which is in shells too, and may stand in for PMPI_Init
    std::string_view family;

    void note_symbol(std::string_view name, bool is_defined);
    // A solver may have the runtime linked in, and then its own symbols are most.
    bool is_openmp() const { return has_openmp && 4 * defined_for_openmp >= defined; }
    bool has_entry_points() const {
        return !is_program && !follows_exec && (defines_mpi || defines_pmi || defines_pmix);
    }
};

// The role of each of a process's files, given with their paths.
std::vector<Role> roles_of(const std::vector<std::pair<std::string_view, const ModuleTraits*>>& modules);

// Of an OpenMP runtime that is linked into another module.
bool is_openmp_function(std::string_view symbol);

// A guess from the name alone. It serves until the file has been read, and where that cannot decide.
Role role_of(std::string_view library_path);

inline constexpr std::string_view open_mpi = "Open MPI";
// "Open MPI", "MPICH", "Intel MPI", or nothing if this is not an MPI's main library.
std::optional<std::string_view> mpi_family(std::string_view library_path);
bool is_pmix_library(std::string_view library_path);

}  // namespace pmix_watch
