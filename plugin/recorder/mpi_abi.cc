#include "mpi_abi.h"

#include <dlfcn.h>
#include <fnmatch.h>

namespace pmix_watch::recorder {
namespace {

bool is_named(const LoadedObject& library, const char* pattern) {
    return fnmatch(pattern, library.soname(), 0) == 0;
}

// The program may hold its own copy of a library's variable, and then that copy is the one in use.
Word variable(void* library, const char* name) {
    void* address = dlsym(RTLD_DEFAULT, name);
    return reinterpret_cast<Word>(address != nullptr ? address : dlsym(library, name));
}

template <class Function>
bool find(void* library, const char* name, Function*& function) {
    function = reinterpret_cast<Function*>(dlsym(library, name));
    return function != nullptr;
}

}  // namespace

bool learn_abi(const LoadedObject& mpi) {
    // Never closed: the wrappers keep addresses in it.
    void* library = dlopen(mpi.path(), RTLD_LAZY | RTLD_NOLOAD);
    if (library == nullptr) return false;
    if (is_named(mpi, "libmpi*.so.40")) {
        abi = {.handle_mask = UINT64_MAX,
               .world = variable(library, "ompi_mpi_comm_world"),
               .no_communicator = variable(library, "ompi_mpi_comm_null"),
               .no_request = variable(library, "ompi_request_null"),
               .any_source = -1,
               .no_process = -2};
    } else if (is_named(mpi, "libmpi*.so.12") && dlsym(library, "MPIR_Dup_fn") != nullptr) {
        abi = {.handle_mask = UINT32_MAX,
               .world = 0x44000000,
               .no_communicator = 0x04000000,
               .no_request = 0x2c000000,
               .any_source = -2,
               .no_process = -1};
    }
    return abi.world != 0 && find(library, "PMPI_Query_thread", abi.query_thread) &&
           find(library, "PMPI_Comm_rank", abi.comm_rank) && find(library, "PMPI_Comm_size", abi.comm_size) &&
           find(library, "PMPI_Comm_group", abi.comm_group) &&
           find(library, "PMPI_Group_free", abi.group_free) &&
           find(library, "PMPI_Group_translate_ranks", abi.translate_ranks);
}

}  // namespace pmix_watch::recorder
