#include "cli/base/system.h"

#include <fcntl.h>
#include <fmt/core.h>
#include <spawn.h>
#include <sys/mman.h>
#include <sys/stat.h>
#include <sys/wait.h>

#include <csignal>
#include <cstring>
#include <thread>

#include "base/unique_fd.h"
#include "cli/base/failure.h"
#include "cli/base/lists.h"
#include "cli/base/terminal.h"

namespace pmix_watch::cli {
namespace {

std::optional<int> wait_for(pid_t child, Millis patience) {
    const Instant start = Clock::now();
    int status = 0;
    while (waitpid(child, &status, WNOHANG) == 0) {
        const Millis waited = elapsed(start, Clock::now());
        if (waited >= patience) return std::nullopt;
        std::this_thread::sleep_for(std::min(Millis(1) + waited / 20, Millis(50)));
    }
    return status;
}

std::string captured(const UniqueFd& file) {
    lseek(file.get(), 0, SEEK_SET);
    return read_all(file.get(), size_t{256} << 20).value_or("");
}

}  // namespace

std::string variable(const char* name) {
    const char* value = getenv(name);
    return value != nullptr ? value : "";
}

std::string error_text() {
    return strerror(errno);
}

void write_file(const std::string& path, std::string_view text) {
    if (path == "-") return print(text);
    struct stat status {};
    // Root writes into folders of other users, so a link of theirs is replaced and not followed.
    const bool in_place = lstat(path.c_str(), &status) == 0 && !S_ISREG(status.st_mode) &&
                          (!S_ISLNK(status.st_mode) || status.st_uid == 0 || status.st_uid == geteuid());
    const int flags = !in_place ? O_EXCL : S_ISLNK(status.st_mode) ? O_TRUNC : O_NOFOLLOW;
    const std::string draft = in_place ? path : fmt::format("{}.{}.tmp", path, getpid());
    UniqueFd file(open(draft.c_str(), O_WRONLY | O_CREAT | O_CLOEXEC | flags, 0666));
    const bool opened = static_cast<bool>(file);
    if (opened && write_all(file.get(), text) && close(file.release()) == 0 &&
        (in_place || rename(draft.c_str(), path.c_str()) == 0))
        return;
    const std::string cause = error_text();
    if (opened && !in_place) unlink(draft.c_str());
    throw Failure(ExitCode::trouble, fmt::format("cannot write {}: {}", path, cause));
}

Output run_program(const std::vector<std::string>& command, Millis deadline) {
    auto arguments = mapped(command, [](const std::string& word) { return const_cast<char*>(word.c_str()); });
    arguments.push_back(nullptr);

    // Files, unlike pipes, never fill up while we wait.
    const UniqueFd out(memfd_create("stdout", MFD_CLOEXEC));
    const UniqueFd err(memfd_create("stderr", MFD_CLOEXEC));
    posix_spawn_file_actions_t actions;
    posix_spawn_file_actions_init(&actions);
    posix_spawn_file_actions_adddup2(&actions, out.get(), STDOUT_FILENO);
    posix_spawn_file_actions_adddup2(&actions, err.get(), STDERR_FILENO);
    posix_spawn_file_actions_addopen(&actions, STDIN_FILENO, "/dev/null", O_RDONLY, 0);
    pid_t child = 0;
    const int error = posix_spawnp(&child, arguments[0], &actions, nullptr, arguments.data(), environ);
    posix_spawn_file_actions_destroy(&actions);
    if (error != 0) return {.err = fmt::format("cannot run {}: {}", command[0], strerror(error))};

    const auto status = wait_for(child, deadline);
    // SIGTERM first, so that an srun can cancel its step.
    for (const int signal : {SIGTERM, SIGKILL})
        if (status || (kill(child, signal) == 0 && wait_for(child, std::chrono::seconds(5)))) break;
    return {.succeeded = status == 0, .timed_out = !status, .out = captured(out), .err = captured(err)};
}

}  // namespace pmix_watch::cli
