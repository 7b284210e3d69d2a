#include "runtime/mpi/libraries.h"

#include "base/text.h"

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

}  // namespace

Role role_of(std::string_view library_path) {
    std::string_view name = base_name(library_path);
    name = name.substr(0, name.find(".so"));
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
