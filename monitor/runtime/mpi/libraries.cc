#include "runtime/mpi/libraries.h"

#include <strings.h>

#include <algorithm>
#include <functional>
#include <map>

#include "base/text.h"
#include "runtime/mpi/calls.h"

namespace pmix_watch {
namespace {

// Library names, without ".so" and what follows it.
constexpr std::string_view mpi_libraries =
    "libmpi libmpi_* libmpich libmpichfort libmpichcxx libmpifort libmpifort_* libmpicxx liboshmem libpmix "
    "libpmi libpmi2";
constexpr std::string_view transport_libraries =
    "libopen-pal libopen-rte libprrte mca_* pmix_mca_* libmca_* libucp libuct libuct_* libucs libucs_* "
    "libucm libucm_* libucc libucc_* libfabric *-fi libpsm* libinfinipath libibverbs librdmacm libmlx* "
    "libefa libhfi1* libcxi libhcoll libsharp* libxpmem libgdrapi libcuda libpals libslurm libslurm_pmi "
    "libmunge libpmix_watch_recorder";
constexpr std::string_view openmp_libraries = "libgomp libgomp-* libomp libiomp5 libnvomp";
constexpr std::string_view system_libraries =
    "[vdso] ld-linux* ld-2* ld-musl* libc libc-2* libm libm-2* libpthread* librt librt-2* libdl libdl-2* "
    "libutil libresolv libnss_* libgcc_s libstdc++ libc++ libc++abi libatomic libgfortran libquadmath "
    "libifcore* libintlc libirc libevent* libhwloc hwloc_* libnuma libudev libnl-* libz libltdl libasan "
    "libtsan libubsan";

constexpr std::string_view interpreter_symbols[] = {
    "Py_Initialize", "JNI_CreateJavaVM", "jl_init",   "ijl_init",         "Rf_eval",
    "lua_newstate",  "perl_run",         "ruby_init", "Tcl_CreateInterp", "ffi_call"};
constexpr std::string_view means_to_communicate[] = {
    "socket", "recv",  "recvmsg",  "poll",  "epoll_wait",
    "select", "ioctl", "shm_open", "shmat", "process_vm_readv"};
// These hold nothing but wrappers, so their frames are not worth showing.
constexpr std::string_view binding_libraries = "libmpi_cxx libmpichcxx libmpicxx";

std::string_view stem_of(std::string_view path) {
    const std::string_view name = base_name(path);
    return name.substr(0, name.find(".so"));
}

using Modules = std::vector<std::pair<std::string_view, const ModuleTraits*>>;

std::string_view name_of(const Modules::value_type& module) {
    const auto& [path, traits] = module;
    return traits->soname.empty() ? base_name(path) : traits->soname;
}

// Which modules those that `starts` picks need, themselves included. The way never leads through MPI's
// libraries.
std::vector<bool> needed_by(const Modules& modules, const std::function<bool(size_t)>& starts) {
    std::map<std::string_view, size_t> by_name;
    std::vector<bool> needed(modules.size());
    std::vector<size_t> queue;
    for (size_t index = 0; index < modules.size(); ++index) {
        by_name[name_of(modules[index])] = index;
        needed[index] = starts(index);
        if (needed[index]) queue.push_back(index);
    }
    for (size_t next = 0; next < queue.size(); ++next)
        for (const std::string& name : modules[queue[next]].second->needs) {
            const auto found = by_name.find(name);
            if (found == by_name.end() || needed[found->second] ||
                modules[found->second].second->has_entry_points())
                continue;
            needed[found->second] = true;
            queue.push_back(found->second);
        }
    return needed;
}

// A library that was loaded later is a part of MPI only if it can communicate, or builds on one that can.
// Any other that MPI calls is a callback of the program's, such as a reduction.
void tell_callbacks_from_transports(const Modules& modules, const std::vector<bool>& is_loaded_later,
                                    std::vector<Role>& roles) {
    std::map<std::string_view, size_t> by_name;
    for (size_t index = 0; index < modules.size(); ++index) by_name[name_of(modules[index])] = index;
    const auto communicates = [&](const std::string& name) {
        const auto found = by_name.find(name);
        if (found == by_name.end()) return false;
        const Role role = roles[found->second];
        return role == Role::mpi || role == Role::transport ||
               (role == Role::shared && modules[found->second].second->communicates);
    };
    for (size_t index = 0; index < modules.size(); ++index)
        if (const ModuleTraits& module = *modules[index].second;
            roles[index] == Role::shared && is_loaded_later[index] && !module.communicates &&
            std::ranges::none_of(module.needs, communicates))
            roles[index] = Role::application;
}

Role role_from(std::string_view path, const ModuleTraits& module, bool mpi_needs, bool program_needs) {
    const Role guess = role_of(path);
    if (!module.is_readable) return guess;
    if (module.is_program) return Role::application;
    if (module.has_entry_points() || has_word(binding_libraries, stem_of(path))) return Role::mpi;
    if (module.is_component || has_word("libpmix_watch_recorder libmpi_gtl_*", stem_of(path)))
        return Role::transport;
    if (module.imports_mpi && program_needs) return Role::application;
    if (module.is_openmp()) return Role::openmp;
    if (guess == Role::system || module.interposes) return Role::system;
    if (mpi_needs != program_needs) return mpi_needs ? Role::transport : Role::application;
    return guess == Role::transport ? Role::transport : Role::shared;
}

}  // namespace

// A process can have a million symbols, so each test here starts with a cheap one.
void ModuleTraits::note_symbol(std::string_view name, bool is_defined) {
    defined += is_defined ? 1 : 0;
    if (name.size() < 4 || name.starts_with("_Z")) return;
    if (name.starts_with("ompi_mpi_comm_world")) family = open_mpi;
    if (name.starts_with("I_MPI_")) family = "Intel MPI";
    if (name.starts_with("MPIR_Err_") && family.empty()) family = "MPICH";
    const auto starts_with = [=](std::string_view prefix) {
        return strncasecmp(name.data(), prefix.data(), prefix.size()) == 0;
    };
    if (!is_defined) {
        commands_devices |= name == "ioctl";
        communicates = communicates || std::ranges::count(means_to_communicate, name) > 0;
        imports_mpi = imports_mpi || name.starts_with("shmem_") ||
                      ((starts_with("mpi_") || starts_with("pm")) && call_of_symbol(name));
        return;
    }
    defines_mpi |= (name.size() > 8 && starts_with("pmpi_init") && call_of_symbol(name) == "MPI_Init") ||
                   name == "pshmem_init" || name == "PMI2_Init";
    defines_pmi |= name == "PMI_Init";
    defines_pmix |= name == "PMIx_Init";
    is_component |= name.ends_with("_component") && contains(name, "mca_");
    has_openmp |= name == "GOMP_parallel_start" || name == "GOMP_parallel" || name == "__kmpc_fork_call";
    defined_for_openmp +=
        starts_with("gomp_") || starts_with("omp_") || starts_with("__kmp") || starts_with("kmp_") ? 1 : 0;
    interposes |= name == "malloc";
    follows_exec |= name == "execve";
    interprets |= std::count(std::begin(interpreter_symbols), std::end(interpreter_symbols), name) > 0;
}

std::vector<Role> roles_of(const Modules& modules) {
    const std::vector<bool> by_mpi = needed_by(modules, [&](size_t index) {
        const ModuleTraits& module = *modules[index].second;
        return module.has_entry_points() || (module.is_component && !module.is_program);
    });
    // A part of MPI may import MPI too, and is not the program's for that alone.
    const std::vector<bool> by_program = needed_by(modules, [&](size_t index) {
        return modules[index].second->is_program || (modules[index].second->imports_mpi && !by_mpi[index]);
    });
    std::vector<Role> roles;
    std::vector<bool> is_loaded_later;
    for (size_t index = 0; index < modules.size(); ++index) {
        roles.push_back(
            role_from(modules[index].first, *modules[index].second, by_mpi[index], by_program[index]));
        is_loaded_later.push_back(!by_mpi[index] && !by_program[index]);
    }
    tell_callbacks_from_transports(modules, is_loaded_later, roles);
    return roles;
}

bool is_openmp_function(std::string_view symbol) {
    return has_word("gomp_* GOMP_* __kmp*", symbol) || (symbol.starts_with("_Z") && contains(symbol, "kmp_"));
}

Role role_of(std::string_view library_path) {
    const std::string_view name = stem_of(library_path);
    if (has_word(mpi_libraries, name)) return Role::mpi;
    if (has_word(transport_libraries, name)) return Role::transport;
    if (has_word(openmp_libraries, name)) return Role::openmp;
    return has_word(system_libraries, name) ? Role::system : Role::application;
}

std::optional<std::string_view> mpi_family(std::string_view library_path) {
    const std::string_view name = base_name(library_path);
    if (has_word("libmpi.so.40* libmpi.so.80* libmpi.so.20*", name)) return open_mpi;
    // Intel's library has MPICH's name and interface, but never a minor version.
    if (has_word("libmpi.so.12 libmpi.so.12.0 libmpi.so.12.0.0", name)) return "Intel MPI";
    if (has_word("libmpich.so* libmpi.so.12.* libmpi_cray.so* libmpi_gnu*", name)) return "MPICH";
    return std::nullopt;
}

bool is_pmix_library(std::string_view library_path) {
    return base_name(library_path).starts_with("libpmix.so");
}

}  // namespace pmix_watch
