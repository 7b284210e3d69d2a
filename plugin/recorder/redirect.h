// Puts the wrappers between the MPI library and all its callers.
//
// The recorder does not export them. Exported, they would also catch the calls of an MPI that it does not
// know, make functions seem present that the MPI lacks, and compete with PMPI tools for the same names.
// This way they lie below every tool, and catch Fortran bindings whether those call MPI_ or PMPI_ names.
#pragma once

#include "loaded_object.h"

namespace pmix_watch::recorder {

// False if nothing could be changed.
bool redirect_calls(const LoadedObject& mpi);

}  // namespace pmix_watch::recorder
