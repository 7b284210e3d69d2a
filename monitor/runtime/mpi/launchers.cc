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

std::optional<Launcher> launcher_behind(const Variables& variables) {
    if (rank_in(variables, Launcher::openmpi) && pmix_port_in(variables) != 0) return Launcher::openmpi;
    if (rank_in(variables, Launcher::hydra) && !value_of(variables, "PMI_FD PMI_PORT").empty())
        return Launcher::hydra;
    return std::nullopt;
}

std::optional<Rank> rank_in(const Variables& variables, Launcher launcher) {
    // Slurm may have given the daemon variables of the other kind, which its ranks then inherit.
    const auto number = parse_number<uint32_t>(value_of(
        variables, launcher == Launcher::hydra ? "PMI_RANK PMI_ID" : "OMPI_COMM_WORLD_RANK PMIX_RANK"));
    return number ? std::optional(Rank{*number}) : std::nullopt;
}

std::optional<Rank> rank_among_worlds(const Variables& variables, Launcher launcher) {
    const auto rank = rank_in(variables, launcher);
    if (!rank || number(*rank) >= ranks_per_world) return rank;
    // Open MPI counts its worlds from 1: after the @ of the namespace, or in that number's low half.
    constexpr uint32_t most_worlds = 255;
    const std::string name = value_of(variables, "PMIX_NAMESPACE");
    const uint32_t count = parse_number<uint32_t>(split(name, '@').back()).value_or(1) & 0xffff;
    const uint32_t world = launcher == Launcher::hydra ? (value_of(variables, "PMI_SPAWNED") == "1" ? 1 : 0)
                                                       : (std::max(count, 1U) - 1) % most_worlds;
    return Rank{world * ranks_per_world + number(*rank)};
}

// PMIx sets one variable for each version of its protocol. Every release so far has 2.1, which is so the one
// that cannot have been inherited from an outer server.
uint16_t pmix_port_in(const Variables& variables) {
    const auto port_of = [](std::string_view uri) {
        return parse_number<uint16_t>(split(uri, ':').back()).value_or(0);
    };
    uint16_t port = port_of(value_of(variables, "PMIX_SERVER_URI21"));
    for (const auto& [name, value] : variables)
        if (port == 0 && name.starts_with("PMIX_SERVER_URI")) port = port_of(value);
    return port;
}

}  // namespace pmix_watch
