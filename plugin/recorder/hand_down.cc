// Carries the recorder from a task, through scripts and launchers, to the MPI program.
//
// An inherited LD_PRELOAD would also reach containers, other nodes and programs that cannot load it, whose
// loaders then complain. So the recorder takes itself out of the environment as it loads, and puts itself
// back only for an exec that it has checked. A route that it does not see loses the recorder, and nothing
// else.
#include <alloca.h>
#include <dlfcn.h>
#include <spawn.h>
#include <unistd.h>

#include <cerrno>
#include <cstdarg>
#include <cstdlib>
#include <cstring>

#include "loadable.h"

namespace pmix_watch::recorder {
namespace {

constexpr char preload_prefix[] = "LD_PRELOAD=";
constexpr size_t prefix_length = sizeof preload_prefix - 1;
// The new environment is built on the caller's stack.
constexpr size_t most_variables = 4096;
constexpr size_t longest_preload = 4096;

const char* own_path = nullptr;
FileId loader;

// Looked up at load time, since dlsym is not safe after vfork.
template <class Function>
struct Next {
    const char* name;
    Function* address = nullptr;

    Function* get() {
        if (address == nullptr) address = reinterpret_cast<Function*>(dlsym(RTLD_NEXT, name));
        return address;
    }
};
using Exec = int(const char*, char* const*, char* const*);
using Spawn = int(pid_t*, const char*, const posix_spawn_file_actions_t*, const posix_spawnattr_t*,
                  char* const*, char* const*);
Next<Exec> next_execve{"execve"}, next_execvpe{"execvpe"};
Next<Spawn> next_spawn{"posix_spawn"}, next_spawnp{"posix_spawnp"};

bool is_preload(const char* variable) {
    return std::strncmp(variable, preload_prefix, prefix_length) == 0;
}

// Edits the array itself: shells have their own unsetenv, and Go reads what the kernel handed over.
void leave_environment() {
    const size_t own_length = std::strlen(own_path);
    for (char** variable = environ; variable != nullptr && *variable != nullptr; ++variable) {
        if (!is_preload(*variable)) continue;
        char* value = *variable + prefix_length;
        const size_t length = std::strlen(value);
        if (length < own_length || std::strcmp(value + length - own_length, own_path) != 0) continue;
        if (length == own_length)
            for (char** rest = variable; *rest != nullptr; ++rest) rest[0] = rest[1];
        else if (value[length - own_length - 1] == ':')
            value[length - own_length - 1] = '\0';
        return;
    }
}

[[gnu::constructor]] void on_load() {
    const int saved_errno = errno;
    next_execve.get(), next_execvpe.get(), next_spawn.get(), next_spawnp.get();
    if (Dl_info self{}; dladdr(&own_path, &self) != 0) {
        own_path = self.dli_fname;
        loader = system_loader();
        leave_environment();
    }
    errno = saved_errno;
}

enum class Lookup : bool { as_given, in_path };

bool suits(const char* program, Lookup lookup) {
    if (own_path == nullptr) return false;
    if (lookup == Lookup::as_given) return can_preload(own_path, program, loader);
    char found[PATH_MAX];
    return find_program(program, std::getenv("PATH"), found) && can_preload(own_path, found, loader);
}

// Calls `run` with the environment, to which the recorder is added after the user's own preloads if it suits.
template <class Run>
int with_recorder(const char* program, Lookup lookup, char* const* environment, Run run) {
    size_t count = 0;
    const char* theirs = nullptr;
    for (; environment != nullptr && environment[count] != nullptr; ++count)
        if (is_preload(environment[count])) theirs = environment[count];
    const int saved_errno = errno;
    const bool adds = count <= most_variables && suits(program, lookup) &&
                      (theirs == nullptr ||
                       (std::strlen(theirs) <= longest_preload && std::strstr(theirs, own_path) == nullptr));
    errno = saved_errno;
    if (!adds) return run(environment);

    const char* start = theirs != nullptr ? theirs : preload_prefix;
    auto* preload = static_cast<char*>(alloca(std::strlen(start) + std::strlen(own_path) + 2));
    stpcpy(stpcpy(stpcpy(preload, start), theirs != nullptr ? ":" : ""), own_path);
    auto** changed = static_cast<char**>(alloca((count + 2) * sizeof(char*)));
    size_t kept = 0;
    for (size_t index = 0; index < count; ++index)
        if (!is_preload(environment[index])) changed[kept++] = environment[index];
    changed[kept++] = preload;
    changed[kept] = nullptr;
    return run(changed);
}

int exec(const char* program, Lookup lookup, char* const* argv, char* const* environment) {
    Exec* next = lookup == Lookup::as_given ? next_execve.get() : next_execvpe.get();
    return with_recorder(program, lookup, environment,
                         [&](char* const* changed) { return next(program, argv, changed); });
}

enum class Environment : bool { inherited, follows };

int exec_list(const char* program, Lookup lookup, const char* first, va_list rest, Environment environment) {
    va_list counting;
    va_copy(counting, rest);
    size_t count = 0;
    for (const char* word = first; word != nullptr; word = va_arg(counting, const char*)) ++count;
    va_end(counting);
    auto** argv = static_cast<char**>(alloca((count + 1) * sizeof(char*)));
    argv[0] = const_cast<char*>(first);
    for (size_t index = 1; index <= count; ++index) argv[index] = va_arg(rest, char*);
    return exec(program, lookup, argv, environment == Environment::follows ? va_arg(rest, char**) : environ);
}

}  // namespace
}  // namespace pmix_watch::recorder

using namespace pmix_watch::recorder;

#pragma GCC visibility push(default)
extern "C" {

int execve(const char* path, char* const argv[], char* const envp[]) noexcept {
    return exec(path, Lookup::as_given, argv, envp);
}

int execv(const char* path, char* const argv[]) noexcept {
    return exec(path, Lookup::as_given, argv, environ);
}

int execvpe(const char* file, char* const argv[], char* const envp[]) noexcept {
    return exec(file, Lookup::in_path, argv, envp);
}

int execvp(const char* file, char* const argv[]) noexcept {
    return exec(file, Lookup::in_path, argv, environ);
}

int execl(const char* path, const char* arg, ...) noexcept {
    va_list rest;
    va_start(rest, arg);
    const int result = exec_list(path, Lookup::as_given, arg, rest, Environment::inherited);
    va_end(rest);
    return result;
}

int execle(const char* path, const char* arg, ...) noexcept {
    va_list rest;
    va_start(rest, arg);
    const int result = exec_list(path, Lookup::as_given, arg, rest, Environment::follows);
    va_end(rest);
    return result;
}

int execlp(const char* file, const char* arg, ...) noexcept {
    va_list rest;
    va_start(rest, arg);
    const int result = exec_list(file, Lookup::in_path, arg, rest, Environment::inherited);
    va_end(rest);
    return result;
}

int posix_spawn(pid_t* pid, const char* path, const posix_spawn_file_actions_t* actions,
                const posix_spawnattr_t* attributes, char* const argv[], char* const envp[]) {
    return with_recorder(path, Lookup::as_given, envp, [&](char* const* changed) {
        return next_spawn.get()(pid, path, actions, attributes, argv, changed);
    });
}

int posix_spawnp(pid_t* pid, const char* file, const posix_spawn_file_actions_t* actions,
                 const posix_spawnattr_t* attributes, char* const argv[], char* const envp[]) {
    return with_recorder(file, Lookup::in_path, envp, [&](char* const* changed) {
        return next_spawnp.get()(pid, file, actions, attributes, argv, changed);
    });
}
}
#pragma GCC visibility pop
