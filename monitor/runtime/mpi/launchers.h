// MPI's launchers and their daemons.
#pragma once

#include "model/verdict.h"

namespace pmix_watch {

// By the name of the program's file, with links such as mpirun resolved.
std::optional<Launcher> launcher_named(std::string_view name);
bool is_daemon(std::string_view name);  // a launcher's agent on a node, as opposed to mpirun itself

}  // namespace pmix_watch
