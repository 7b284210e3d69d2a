// MPI's launchers and their daemons.
#pragma once

#include "base/variables.h"
#include "model/verdict.h"

namespace pmix_watch {

// By the name of the program's file, with links such as mpirun resolved.
std::optional<Launcher> launcher_named(std::string_view name);
bool is_daemon(std::string_view name);  // a launcher's agent on a node, as opposed to mpirun itself

// What a launcher tells a rank.
inline constexpr std::string_view rank_variables =
    "OMPI_COMM_WORLD_* PMI_* PMIX_* MPI_LOCALNRANKS MV2_COMM_WORLD_*";
// The kind of launcher that sets these, if they give a process a rank and a server.
std::optional<Launcher> launcher_behind(const Variables& variables);
std::optional<Rank> rank_in(const Variables& variables, Launcher launcher);
// The same, made to differ from the ranks of the launch's other worlds.
std::optional<Rank> rank_among_worlds(const Variables& variables, Launcher launcher);
uint16_t pmix_port_in(const Variables& variables);  // 0 if there is none

}  // namespace pmix_watch
