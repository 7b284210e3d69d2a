#include "runtime/mpi/launchers.h"

#include "base/text.h"

namespace pmix_watch {
namespace {

constexpr std::string_view openmpi_launchers = "orterun prterun prte";
constexpr std::string_view openmpi_daemons = "orted prted";
constexpr std::string_view hydra_launchers = "mpiexec.hydra";
constexpr std::string_view hydra_daemons = "hydra_pmi_proxy hydra_bstrap_proxy pmi_proxy";

}  // namespace

std::optional<Launcher> launcher_named(std::string_view name) {
    if (has_word(openmpi_launchers, name) || has_word(openmpi_daemons, name)) return Launcher::openmpi;
    if (has_word(hydra_launchers, name) || has_word(hydra_daemons, name)) return Launcher::hydra;
    return std::nullopt;
}

bool is_daemon(std::string_view name) {
    return has_word(openmpi_daemons, name) || has_word(hydra_daemons, name);
}

}  // namespace pmix_watch
