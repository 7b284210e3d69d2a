// MPI_Init in its four spellings, the only MPI symbols that the recorder exports. Recording starts here.
#include <dlfcn.h>
#include <fcntl.h>
#include <sys/mman.h>
#include <sys/resource.h>
#include <sys/stat.h>
#include <unistd.h>

#include <optional>
#include <utility>

#include "communicators.h"
#include "redirect.h"
#include "threads.h"

namespace pmix_watch::recorder {
namespace {

using recording::Recording;
using recording::Status;

constexpr int error_without_mpi = 1;

bool has_started = false;

Recording* create_recording() {
    // Growing a file past this limit would raise SIGXFSZ.
    if (rlimit limit{}; getrlimit(RLIMIT_FSIZE, &limit) != 0 || limit.rlim_cur < sizeof(Recording))
        return nullptr;
    const int file = memfd_create(recording::memory_name, MFD_CLOEXEC | MFD_ALLOW_SEALING);
    if (file < 0) return nullptr;
    void* memory = MAP_FAILED;
    if (ftruncate(file, sizeof(Recording)) == 0 && fcntl(file, F_ADD_SEALS, F_SEAL_SHRINK | F_SEAL_GROW) == 0)
        memory = mmap(nullptr, sizeof(Recording), PROT_READ | PROT_WRITE, MAP_SHARED, file, 0);
    close(file);  // the monitor finds it among the mappings
    if (memory == MAP_FAILED) return nullptr;
    auto* created = static_cast<Recording*>(memory);
    created->pulse.header.format = created->format_again = recording::format;
    return created;
}

uint32_t count_threads() {
    struct stat tasks {};
    return stat("/proc/self/task", &tasks) == 0 ? static_cast<uint32_t>(tasks.st_nlink - 2) : 0;
}

std::optional<LoadedObject> object_holding(const void* address) {
    std::optional<LoadedObject> found;
    LoadedObject::for_each([&](const LoadedObject& object) {
        if (object.holds(address)) found = object;
        return found.has_value();
    });
    return found;
}

std::optional<LoadedObject> nth_object(size_t index) {
    std::optional<LoadedObject> found;
    LoadedObject::for_each([&](const LoadedObject& object) {
        if (index-- == 0) found = object;
        return found.has_value();
    });
    return found;
}

// In the library or what it depends on.
void* find_from(const std::optional<LoadedObject>& object, const char* name) {
    if (!object || object->path()[0] == '\0' || object->holds(&shared)) return nullptr;
    void* library = dlopen(object->path(), RTLD_LAZY | RTLD_NOLOAD);
    if (library == nullptr) return nullptr;
    void* address = dlsym(library, name);
    dlclose(library);
    return address;
}

// What the caller would have been bound to. RTLD_NEXT misses an MPI that was opened privately, as Python
// does.
void* find_next(const char* name, const void* caller) {
    void* address = dlsym(RTLD_NEXT, name);
    if (address == nullptr) address = find_from(object_holding(caller), name);
    for (size_t index = 0; address == nullptr && nth_object(index); ++index)
        address = find_from(nth_object(index), name);
    return address;
}

Status start_recording(const void* caller, uint32_t threads_before) {
    // A tool may stand in for PMPI_Init, but hardly for this.
    const auto mpi = object_holding(find_next("PMPI_Query_thread", caller));
    if (!mpi || !learn_abi(*mpi)) return Status::unknown_mpi;
    recording::Header& header = shared->pulse.header;
    int level = 0;
    abi.query_thread(&level);
    abi.comm_rank(abi.world, &header.world_rank);
    header.any_source = abi.any_source;
    header.no_process = abi.no_process;
    header.thread_multiple = threads_share_mpi = level == thread_multiple;
    header.mpi_threads = count_threads() - threads_before;
    follow_world();
    return prepare_threads() && redirect_calls(*mpi) ? Status::recording : Status::cannot_redirect;
}

// A PMPI tool's MPI_Init leads here a second time. The inner call starts the recording.
template <class... Arguments>
int initialize(const char* name, const void* caller, Arguments... arguments) {
    auto* next = reinterpret_cast<int (*)(Arguments...)>(find_next(name, caller));
    if (next == nullptr) return error_without_mpi;
    if (shared == nullptr) shared = create_recording();
    const uint32_t threads_before = count_threads();
    const int result = next(arguments...);
    if (result == 0 && shared != nullptr && !std::exchange(has_started, true))
        __atomic_store_n(reinterpret_cast<uint32_t*>(&shared->pulse.header.status),
                         static_cast<uint32_t>(start_recording(caller, threads_before)), __ATOMIC_RELEASE);
    dlerror();  // a failed lookup of ours is not the program's to find
    return result;
}

}  // namespace
}  // namespace pmix_watch::recorder

using pmix_watch::recorder::initialize;

#pragma GCC visibility push(default)
extern "C" {

int MPI_Init(int* argc, char*** argv) {
    return initialize("MPI_Init", __builtin_return_address(0), argc, argv);
}

int PMPI_Init(int* argc, char*** argv) {
    return initialize("PMPI_Init", __builtin_return_address(0), argc, argv);
}

int MPI_Init_thread(int* argc, char*** argv, int required, int* provided) {
    return initialize("MPI_Init_thread", __builtin_return_address(0), argc, argv, required, provided);
}

int PMPI_Init_thread(int* argc, char*** argv, int required, int* provided) {
    return initialize("PMPI_Init_thread", __builtin_return_address(0), argc, argv, required, provided);
}
}
#pragma GCC visibility pop
